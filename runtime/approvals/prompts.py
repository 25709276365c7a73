"""A package's own question to a person (`userInputRequest`), and the answers that fit it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from foundation import jsontext
from foundation.errors import Invalid
from runtime.approvals.models import RequestKind, Verdict

MAX_ANSWER_LENGTH = 10_000

Line = Annotated[str, Field(max_length=500)]
Paragraphs = Annotated[str, Field(max_length=20_000)]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Followup(_Part):
    capability: Line
    params: dict[str, Any] = {}
    text_param: Line | None = None


class Choice(_Part):
    id: Annotated[str, Field(min_length=1, max_length=100)]
    label: Line = ""
    description: Paragraphs = ""
    style: Line = ""
    followup: Followup | None = None


class Submit(_Part):
    label: Line = ""
    followup: Followup | None = None


class Input(_Part):
    kind: Literal["resume", "free_text", "single_choice", "multi_choice"]
    label: Line = ""
    placeholder: Line = ""
    choices: Annotated[list[Choice], Field(max_length=200)] = []
    submit: Submit = Submit()

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind.endswith("_choice") != bool(self.choices):
            raise ValueError(f"{self.kind} {'takes no' if self.choices else 'needs'} choices")
        if len({choice.id for choice in self.choices}) != len(self.choices):
            raise ValueError("two choices have the same id")
        if self.kind == "multi_choice" and self.followups:
            raise ValueError("multi_choice can't have a followup")
        if self.kind == "single_choice" and self.submit.followup:
            raise ValueError("the followups of single_choice belong on its choices")
        if self.kind != "free_text" and any(followup.text_param for followup in self.followups):
            raise ValueError("only free_text can have a textParam")
        return self

    @property
    def followups(self) -> list[Followup]:
        parts: list[Choice | Submit] = [*self.choices, self.submit]
        return [part.followup for part in parts if part.followup]


@dataclass(frozen=True)
class Answer:
    value: dict[str, Any]
    """The call's result, if there is no followup."""
    followup: Followup | None = None
    """With the text already among its parameters."""


class Prompt(_Part):
    title: Line = ""
    summary: Paragraphs = ""
    input: Input

    @classmethod
    def parse(cls, text: bytes) -> "Prompt":
        try:
            return cls.model_validate(jsontext.loads(text))
        except ValidationError as error:
            places = (
                ".".join(map(str, ["userInputRequest", *item["loc"]])) + f": {item['msg']}" for item in error.errors()
            )
            raise Invalid("; ".join(places).replace("Value error, ", "")[:2000]) from None

    def to_json(self) -> bytes:
        return jsontext.dumps(self.model_dump(by_alias=True, exclude_defaults=True))

    @property
    def kind(self) -> RequestKind:
        is_approval = {choice.id for choice in self.input.choices} == set(Verdict.values)
        kind = RequestKind(self.input.kind)
        return RequestKind.APPROVAL if is_approval and kind == RequestKind.SINGLE_CHOICE else kind

    def answer(self, given: dict[str, Any]) -> Answer:
        """`given` has `text`, `choice` or `choices`, or nothing to resume."""
        kind, offered = self.input.kind, {choice.id: choice for choice in self.input.choices}
        expected = {"free_text": ["text"], "single_choice": ["choice"], "multi_choice": ["choices"]}.get(kind, [])
        if list(given) != expected:
            raise Invalid(f"This request is of the kind {kind}. Answer with {' '.join(expected) or 'an empty body'}.")
        picked = [given["choice"]] if "choice" in given else given.get("choices", [])
        if not offered.keys() >= set(picked) or len(set(picked)) != len(picked):
            raise Invalid(f"{expected[0]}: Choose, without repeats, among {', '.join(offered)}.")
        followup = offered[given["choice"]].followup if "choice" in given else self.input.submit.followup
        if followup and followup.text_param:
            followup = followup.model_copy(update={"params": {**followup.params, followup.text_param: given["text"]}})
        return Answer(given or {"resumed": True}, followup)
