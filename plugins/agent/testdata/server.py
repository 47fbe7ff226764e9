"""A scripted model server, which speaks the APIs of Claude Code, Codex, opencode and Gemini CLI.

It takes a folder. Each request for a turn gets the next line of the folder's file "script":
  run COMMAND    calls the CLI's shell tool
  write PATH     calls its tool that writes a file
  say TEXT       ends the turn
  limit SECONDS  refuses with 429 and that wait
  status CODE    refuses with that status
  cut            closes the connection with no answer
  half           closes it in the middle of an answer
Requests are added to the file "requests", and the server's address is put in "url".
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

os.chdir(sys.argv[1])


def next_step():
    with open("script") as script:
        lines = script.readlines()
    # A refusal that is the last line is given again and again.
    if len(lines) > 1 or lines and not lines[0].startswith(("limit", "status", "cut", "half")):
        with open("script", "w") as script:
            script.writelines(lines[1:])
    verb, _, rest = (lines or ["say The script is over."])[0].strip().partition(" ")
    return verb, rest


def anthropic(verb, rest, number):
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": rest}
    if verb != "say":
        name, arguments = {"run": ("Bash", {"command": rest}), "write": ("Write", {"file_path": rest, "content": "hi\n"})}[verb]
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude-opus-5-6", "content": [], "usage": usage}
    stop = "end_turn" if verb == "say" else "tool_use"
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def responses(verb, rest, number):
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [{"type": "output_text", "text": rest}]}
    if verb != "say":
        command = rest if verb == "run" else f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {rest}\n+hi\n*** End Patch\nE"
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command", "arguments": json.dumps({"cmd": command})}
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def completions(verb, rest, number):
    delta = {"content": rest}
    if verb != "say":
        name, arguments = {"run": ("bash", {"command": rest}), "write": ("write", {"filePath": rest, "content": "hi\n"})}[verb]
        delta = {"tool_calls": [{"index": 0, "id": f"call_{number}", "function": {"name": name, "arguments": json.dumps(arguments)}}]}
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens": 10}
    return [{"choices": [{"delta": delta, "finish_reason": "stop" if verb == "say" else "tool_calls"}], "usage": usage}]


def gemini(verb, rest, number):
    part = {"text": rest}
    if verb != "say":
        tools = {"run": ("run_shell_command", {"command": rest}), "write": ("write_file", {"file_path": rest, "content": "hi\n"})}
        part = {"functionCall": {"name": tools[verb][0], "args": tools[verb][1]}}
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 4, "thoughtsTokenCount": 6, "totalTokenCount": 110}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}]


APIS = {"/messages": anthropic, "/responses": responses, "/chat/completions": completions, ":streamGenerateContent": gemini}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, kind, text, headers=()):
        self.send_response(status)
        self.send_header("content-type", kind)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if api is None:
            return self.answer(404, "application/json", "{}")
        # A request without tools is for the likes of a title.
        verb, rest = next_step() if request.get("tools") else ("say", "A title")
        with open("requests", "a") as log:
            log.write(json.dumps(request) + "\n")
        if verb == "limit":
            lifts = int(time.time()) + int(rest)
            error = {"type": "usage_limit_reached", "message": "usage limit reached", "resets_at": lifts}
            return self.answer(429, "application/json", json.dumps({"error": error}), [("retry-after", rest)])
        if verb == "status":
            return self.answer(int(rest), "application/json", json.dumps({"error": {"code": int(rest), "message": "No."}}))
        if verb == "cut":
            return None
        events = api("say" if verb == "half" else verb, rest, time.time_ns())
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        text = "".join(lines)
        if verb == "half":
            return self.answer(200, "text/event-stream", text[: len(text) // 2], [("content-length", str(len(text)))])
        return self.answer(200, "text/event-stream", text)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
with open("url.new", "w") as url:
    url.write(f"http://127.0.0.1:{server.server_port}")
os.rename("url.new", "url")
server.serve_forever()
