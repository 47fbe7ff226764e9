"""An executor that writes a greeting."""

from pathlib import Path

from tau_plugin import Attempt, Failure, Json, serve

DESCRIPTION: Json = {
    "name": "example",
    "version": "0.1.0",
    "config_schema": {
        "type": "object",
        "required": ["who"],
        "additionalProperties": False,
        "properties": {"who": {"type": "string"}},
    },
    "example_config": {"who": "world"},
}


def execute(attempt: Attempt) -> Json:
    who = attempt.order.get("config", {}).get("who")
    if not isinstance(who, str):
        raise Failure("invalid_config", "config.who must be a name")
    attempt.progress(f"greeting {who}")
    greeting = f"Hello, {who}"
    Path(attempt.order["paths"]["artifacts"], "greeting.txt").write_text(greeting + "\n", encoding="utf-8")
    return {"status": "PASS", "summary": greeting, "output": {"greeting": greeting}}


def main() -> None:
    serve(DESCRIPTION, execute)
