"""Events as OCSF 1.8, for a SIEM. This form is made at export time, and is never hashed."""

from datetime import datetime
from typing import Any

VERSION = "1.8.0"
API_ACTIVITY, AUTHENTICATION, ENTITY_MANAGEMENT, USER_ACCESS = 6003, 3002, 3004, 3005
_OTHER = 99
_PRODUCT = {"name": "Toolcrib"}

_CHANGES = {"created": 1, "added": 1, "read": 2, "downloaded": 2, "changed": 3, "updated": 3, "set": 3, "removed": 4}
_CHANGES |= {"deleted": 4, "erased": 4, "expired": 4, "revoked": 9, "suspended": 12, "resumed": 13}
_SIGN_INS = {"succeeded": 1, "failed": 1, "ended": 2}
_GRANTS = {"grant.created": 1, "grant.revoked": 2}
# Each is an action and a disposition.
_CONTROLS = {"allow": (1, 1), "ask": (3, 14), "denied": (2, 26), "approve": (1, 8), "reject": (2, 25)}

Json = dict[str, Any]


def to_ocsf(event: Json, index: int, origin: str, payload: Json) -> Json:
    name, data = event["type"], event["data"]
    area, _, verb = name.partition(".")
    failed = verb in ("denied", "failed", "alarm") or (name == "call.finished" and data["status"] != "succeeded")
    if area in ("call", "approval", "request", "input", "job"):
        kind, activity, fields = API_ACTIVITY, _OTHER, _call(event, verb)
    elif area == "signin":
        user = {"uid": data.get("subject", event["actor"])}
        kind, activity, fields = AUTHENTICATION, _SIGN_INS.get(verb, _OTHER), {"user": user, "service": _PRODUCT}
    elif name in _GRANTS:
        privilege = f"{data.get('mode')} {data.get('tool')}"
        kind, activity, fields = (
            USER_ACCESS,
            _GRANTS[name],
            {"user": {"uid": data["subject"]}, "privileges": [privilege]},
        )
    else:
        entity = {"type": area, "uid": str(data.get(area) or data.get("subject") or origin)}
        kind, activity, fields = ENTITY_MANAGEMENT, _CHANGES.get(verb, _OTHER), {"entity": entity}
    metadata = {
        "version": VERSION,
        "product": _PRODUCT,
        "uid": event["id"],
        "event_code": name,
        "log_name": origin,
        "sequence": index,
        **({"correlation_uid": event["call"]} if "call" in event else {}),
        **({"profiles": ["security_control"]} if "action_id" in fields else {}),
    }
    actor = event["actor"]
    return {
        "category_uid": kind // 1000,
        "class_uid": kind,
        "activity_id": activity,
        **({"activity_name": name} if activity == _OTHER else {}),
        "type_uid": kind * 100 + activity,
        "time": int(datetime.fromisoformat(event["time"]).timestamp() * 1000),
        "severity_id": 5 if name == "log.alarm" else 2 if failed else 1,
        "status_id": 2 if failed else 1,
        "message": name,
        "metadata": metadata,
        "actor": {"app_name": "Toolcrib"} if actor == "system" else {"user": {"uid": actor}},
        **fields,
        "unmapped": {"data": data, "on_behalf_of": event.get("on_behalf_of"), **payload},
    }


def _call(event: Json, verb: str) -> Json:
    data = event["data"]
    api = {"operation": data.get("tool", event["type"]), "request": {"uid": event.get("call", event["id"])}}
    fields: Json = {"api": api, "src_endpoint": {"uid": event["actor"]}}
    if control := _CONTROLS.get(data.get("decision") or data.get("mode") or verb):
        fields["action_id"], fields["disposition_id"] = control
    if detail := data.get("error") or data.get("status") or data.get("reason"):
        fields["status_detail"] = detail
    return fields
