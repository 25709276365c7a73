"""A call's receipt: what its events say, and the check that they are in the log."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from audit.verify import merkle, notes
from audit.verify.earlier import Earlier
from audit.verify.errors import Broken
from audit.verify.notes import Checkpoint, Key
from audit.verify.payloads import check_payload

FORMAT = "toolcrib receipt 1"


def summarize(call: str, events: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The call in brief, from its events alone."""
    summary: dict[str, Any] = {"status": "open", "decisions": [], "requests": []}
    for event in events:
        if event.get("call") != call:
            continue
        data = event["data"]
        match event["type"]:
            case "call.requested":
                summary |= {key: data.get(key) for key in ("tool", "version", "digest", "grant", "person")}
                summary |= {"caller": event["actor"], "time": event["time"], "arguments": event.get("content_hash")}
            case "call.reauthorized":
                summary["grant"] = data.get("grant")
            case "approval.decided":
                summary["decisions"].append({"by": event["actor"], "decision": data["decision"], "time": event["time"]})
            case "call.finished":
                summary |= {"status": data["status"], "error": data.get("error"), "outcome": event.get("content_hash")}
                summary["digest"] = data.get("digest") or summary.get("digest")
        if event["type"].startswith(("call.", "job.")):
            summary["requests"] += data.get("requests", [])
    return summary


def signed_part(receipt: Mapping[str, Any]) -> bytes:
    """RFC 8785's form, so that a receipt may be indented or saved again."""
    return orjson.dumps({key: receipt[key] for key in receipt if key != "signature"}, option=orjson.OPT_SORT_KEYS)


def check_receipt(receipt: Any, keys: Sequence[Key], earlier: Earlier | None) -> list[str]:
    """Returns what was found, in sentences."""
    if not isinstance(receipt, dict) or receipt.get("format") != FORMAT:
        raise Broken("This is neither an export nor a receipt.")
    try:
        checkpoint = Checkpoint.open(receipt["checkpoint"], keys)
        summary = summarize(receipt["call"], [_proven(entry, checkpoint) for entry in receipt["events"]])
        if summary != receipt["summary"]:
            raise Broken("The summary is not what the events say: it was edited, or an event was removed.")
        notes.check_statement(receipt["signature"], FORMAT, signed_part(receipt), keys, "The receipt")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Broken(f"The receipt is malformed ({error!a}).") from None
    return [
        f"Intact: call {receipt['call']}, in {checkpoint.origin} at {checkpoint.size} events.",
        f"Tool: {summary['tool']} {summary['version'] or ''}".rstrip(),
        f"Code: {summary['digest'] or 'built in'}",
        f"Caller: {summary['caller']}, for {summary['person']}, under grant {summary['grant']}",
        *(f"Decision: {made['decision']}, by {made['by']} at {made['time']}" for made in summary["decisions"]),
        *(f"Request: {made['method']} {made['host']} ({made.get('status')})" for made in summary["requests"]),
        f"Outcome: {summary['status']}",
        *([earlier.compare(checkpoint)] if earlier else []),
    ]


def _proven(entry: Mapping[str, Any], checkpoint: Checkpoint) -> dict[str, Any]:
    index, line, proof = int(entry["index"]), entry["line"].encode(), notes.decode_all(entry["proof"])
    if not merkle.is_included(merkle.leaf_hash(line), index, checkpoint.size, proof, checkpoint.root):
        raise Broken(f"Event {index} is not in the log: it, its index or its proof was edited.")
    event: dict[str, Any] = orjson.loads(line)
    check_payload(event, entry, index)
    return event
