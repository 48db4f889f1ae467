"""The gate's address, and the API Gateway behind it."""

import json
import re

from botocore.exceptions import ClientError

from chalicelib.adapters.aws import Aws, calling, error_code
from chalicelib.domain.errors import InvalidInputError
from chalicelib.domain.identity.webhooks import is_local
from chalicelib.domain.text import quoted
from chalicelib.serverless import GATEWAY_ERRORS

_URL = re.compile(r"(https?://[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[1-9][0-9]{0,4})?)(/v1)?/?")
_AWS_HOST = re.compile(r"https://([a-z0-9]+)\.execute-api\.[a-z0-9.-]+")


def check_public_url(text: str) -> str:
    """In the form that is stored: the origin alone, as a browser would write it."""
    match = _URL.fullmatch(text.strip().lower())
    if match is None or not (match[1].startswith("https:") or is_local(match[1])):
        raise InvalidInputError(
            f"{quoted(text)} cannot be the public URL. Give https:// and a host, with no path, "
            "like https://gate.example.com."
        )
    return match[1].removesuffix(":443")


def api_id_in(url: str) -> str | None:
    """None for a custom domain."""
    match = _AWS_HOST.fullmatch(url)
    return match[1] if match else None


def api_exists(aws: Aws, api_id: str) -> bool:
    with calling("API Gateway"):
        try:
            aws.client("apigateway").get_rest_api(restApiId=api_id)
        except ClientError as error:
            if error_code(error) != "NotFoundException":
                raise
            return False
    return True


def misshapen_responses(aws: Aws, api_id: str) -> list[str]:
    """The kinds of API Gateway's own errors that stripe-node would take for success."""
    with calling("API Gateway"):
        listed = aws.client("apigateway").get_gateway_responses(restApiId=api_id).get("items", ())
    # One that was never customised falls back on DEFAULT_4XX or DEFAULT_5XX.
    bodies = dict.fromkeys(GATEWAY_ERRORS, "") | {
        response["responseType"]: response.get("responseTemplates", {}).get("application/json", "")
        for response in listed
        if not response.get("defaultResponse")
    }
    return [kind for kind, body in bodies.items() if not _has_error(body)]


def _has_error(template: str) -> bool:
    try:
        return isinstance(json.loads(template)["error"], dict)
    except (ValueError, KeyError, TypeError):
        return False
