"""Serves an executor to tau-run: go-plugin's handshake and health service, the lifeline, and executor.proto."""

import base64
import contextlib
import hmac
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, cast

import executor_pb2 as pb
import executor_pb2_grpc as rpc
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

Json = dict[str, Any]

LIFELINE_FD = 3
# Held while a command starts, so that none starts after the host has gone.
_starting = threading.Lock()
_groups: set[int] = set()


class Failure(Exception):
    """Fails the attempt with a stable, lower-case code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def _kill(group: int, sig: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, sig)


class Attempt:
    """One order, and the way back to the runner. Long work must watch `cancelled`."""

    def __init__(self, start: Any, messages: Iterator[Any]) -> None:
        self.order: Json = json.loads(start.order)
        self.env = dict(pair.split(b"=", 1) for pair in start.env if b"=" in pair)
        self.cancelled = threading.Event()
        self.outbox: queue.Queue[Any] = queue.Queue(maxsize=64)
        self._saved = threading.Semaphore(0)
        threading.Thread(target=self._listen, args=(messages,), daemon=True).start()

    def _listen(self, messages: Iterator[Any]) -> None:
        with contextlib.suppress(grpc.RpcError):
            for message in messages:
                if message.checkpoint_saved:
                    self._saved.release()
                elif message.cancel:
                    self.cancelled.set()
        self.cancelled.set()
        self._saved.release()

    def send(self, **field: Any) -> None:
        self.outbox.put(pb.PluginMessage(**field))

    def progress(self, message: str) -> None:
        self.send(progress=message.encode(errors="replace"))

    def usage(self, input_tokens: int, output_tokens: int, cost_usd: float | None = None) -> None:
        """Reports the attempt's total so far."""
        total = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost_usd": cost_usd}
        self.send(usage=json.dumps(total).encode())

    def checkpoint(self, state: bytes) -> None:
        """Returns once the state is durable."""
        self.send(checkpoint=state)
        self._saved.acquire()

    def run(self, argv: list[str]) -> int:
        """Runs a command in the order's sandbox and a process group of its own, and returns its exit code."""
        prefix = self.order.get("sandbox", {}).get("prefix", [])
        with _starting:
            child = subprocess.Popen(
                prefix + argv,
                cwd=self.order["paths"]["work"],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                process_group=0,
            )
            _groups.add(child.pid)
        self.send(group=child.pid)
        pumps = [threading.Thread(target=self._pump, args=pair) for pair in (("stdout", child.stdout), ("stderr", child.stderr))]
        for pump in pumps:
            pump.start()
        while child.poll() is None and not self.cancelled.wait(0.02):
            pass
        _kill(child.pid, signal.SIGKILL)
        child.wait()
        _groups.discard(child.pid)
        for pump in pumps:
            pump.join()
        self.send(group=-child.pid)
        if self.cancelled.is_set():
            raise Failure("cancelled", "the attempt was called off")
        return child.returncode

    def _pump(self, stream: str, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self.send(**{stream: chunk})


def _drill(attempt: Attempt) -> Json:
    order = attempt.order
    if "checkpoint" in order["drill"]:
        attempt.checkpoint(base64.b64decode(order["drill"]["checkpoint"]))
    code = attempt.run(order["drill"]["command"])
    return {"status": "PASS", "exit_code": code, "output": {key: order.get(key) for key in ("inputs", "checkpoint")}}


class _Service:
    def __init__(self, description: Json, execute: Callable[[Attempt], Json], token: bytes) -> None:
        self.description, self.execute, self.token = description, execute, token

    def Describe(self, request: Any, context: Any) -> Any:
        return pb.Json(value=json.dumps(self.description).encode())

    def Probe(self, request: Any, context: Any) -> Any:
        return pb.Json(value=b'{"ready": true}')

    def Execute(self, messages: Iterator[Any], context: Any) -> Iterator[Any]:
        start = next(messages).start
        if not hmac.compare_digest(start.token, self.token):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "the order does not come from this plugin's host")
        attempt = Attempt(start, messages)
        threading.Thread(target=self._work, args=(attempt,), daemon=True).start()
        while True:
            message = attempt.outbox.get()
            yield message
            if message.WhichOneof("message") in ("result", "error"):
                return

    def _work(self, attempt: Attempt) -> None:
        try:
            result = _drill(attempt) if "drill" in attempt.order else self.execute(attempt)
            attempt.send(result=json.dumps(result, allow_nan=False).encode())
        except Exception as error:
            code = error.code if isinstance(error, Failure) else "executor_failed"
            attempt.send(error=json.dumps({"code": code, "message": str(error)}).encode())


def serve(description: Json, execute: Callable[[Attempt], Json]) -> None:
    """Serves until tau-run is gone, and then ends every command that is still running."""
    token = os.environ.pop("TAU_PLUGIN_TOKEN", "")
    if os.environ.get("TAU_PLUGIN") != "executor" or not token:
        sys.exit("This is a plugin, which tau-run starts. Try: tau-run plugin test " + sys.argv[0])
    # Each attempt holds a thread, and health checks must still get one.
    server = grpc.server(ThreadPoolExecutor(1024), options=[("grpc.max_receive_message_length", 1 << 30)])
    rpc.add_ExecutorServicer_to_server(cast(Any, _Service(description, execute, token.encode())), server)
    healthy = health.HealthServicer()
    healthy.set("plugin", health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(healthy, server)
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)

    os.read(LIFELINE_FD, 1)
    _starting.acquire()
    for group in list(_groups):
        _kill(group, signal.SIGKILL)
    os._exit(0)
