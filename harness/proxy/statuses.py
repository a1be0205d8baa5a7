"""Refusals in the API server's own words, because controllers match on the reason and on the text."""

from harness.api.calls import Call
from harness.api.client import Object

FULL_QUOTA = "exceeded quota: quota, requested: {resource}=1, used: {resource}=10, limited: {resource}=10"
UNREACHABLE_WEBHOOK = (
    'failed calling webhook "validate.example.com": failed to call webhook: '
    'Post "https://webhook.example.svc:443/validate?timeout=10s": connect: connection refused'
)

# For each code: the reason, the server's frame around a cause, and its usual cause.
_REFUSALS = {
    401: ("Unauthorized", "{cause}", "Unauthorized"),
    403: ("Forbidden", "{subject} is forbidden: {cause}", "{denial}"),
    404: ("NotFound", "{cause}", "{subject} not found"),
    409: (
        "Conflict",
        "Operation cannot be fulfilled on {subject}: {cause}",
        "the object has been modified; please apply your changes to the latest version and try again",
    ),
    410: ("Expired", "{cause}", "too old resource version"),
    429: ("TooManyRequests", "{cause}", "Too many requests, please try again later."),
    500: ("InternalError", "Internal error occurred: {cause}", "etcdserver: request timed out"),
    503: ("ServiceUnavailable", "{cause}", "the server is currently unable to handle the request"),
    504: ("Timeout", "Timeout: {cause}", "request did not complete within the allotted timeout"),
}
_ALREADY_EXISTS = ("AlreadyExists", "{cause}", "{subject} already exists")

CODES = tuple(_REFUSALS)


def status(code: int, call: Call, user: str = "", cause: str | None = None) -> Object:
    reason, frame, usual = _ALREADY_EXISTS if (code, call.verb) == (409, "create") else _REFUSALS[code]
    plural = call.resource.partition("/")[0]
    resource = f"{plural}.{call.group}" if call.group else plural
    subject = f'{resource} "{call.name}"' if call.name else resource
    scope = f'in the namespace "{call.namespace}"' if call.namespace else "at the cluster scope"
    denial = f'User "{user}" cannot {call.verb} resource "{call.resource}" in API group "{call.group}" {scope}'
    cause = cause.replace("{resource}", resource) if cause else usual.format(subject=subject, denial=denial)
    details: Object = {}
    if code in (403, 404, 409):
        details = {"name": call.name, "group": call.group, "kind": plural}
        details = {key: value for key, value in details.items() if value}
    elif code == 429:
        details = {"retryAfterSeconds": 1}
    elif code == 500:
        details = {"causes": [{"message": cause}]}
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": frame.format(subject=subject, cause=cause),
        "reason": reason,
        "details": details,
        "code": code,
    }
