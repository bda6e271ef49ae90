"""Answers the requests of `preload.c`, and records what the build compiles and links."""

import contextlib
import os
import re
import socket
import threading
from collections.abc import Iterator, Sequence

from cloneprune.errors import ClonepruneError
from cloneprune.intercept.compilers import CompilerFlags, SkippedCompilerError
from cloneprune.intercept.invocation import Invocation
from cloneprune.intercept.summary import BuildSummary


class FlagServer:
    """Serves one request at a time, so a compiler waits while its plugin is built."""

    def __init__(
        self, compiler_flags: CompilerFlags, directory: str, trailing_flags: Sequence[str] = ()
    ) -> None:
        self._trailing_flags = trailing_flags
        self.summary = BuildSummary()
        self.socket_path = os.path.join(directory, "socket")
        self._compiler_flags, self._directory = compiler_flags, directory
        # Keyed by `Invocation.program_directory`; an exception is why there are no flags.
        self._flags: dict[str, list[str] | Exception] = {}
        # Maps the arguments in each response file to its path.
        self._response_files: dict[tuple[str, ...], str] = {}

    @contextlib.contextmanager
    def serve_in_thread(self) -> Iterator[None]:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.socket_path)
            listener.listen(socket.SOMAXCONN)
            # Not joined: after a signal, the thread may still be building a plugin.
            threading.Thread(target=self._accept_requests, args=[listener], daemon=True).start()
            try:
                yield
            finally:
                listener.shutdown(socket.SHUT_RDWR)

    def _accept_requests(self, listener: socket.socket) -> None:
        # `accept` raises OSError once the listener is shut down.
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                # A compiler may be killed at any point of its request.
                with connection, contextlib.suppress(OSError), connection.makefile("rb") as stream:
                    if invocation := Invocation.parse_request(stream.read()):
                        connection.sendall(os.fsencode(self._make_reply(invocation)))

    def _make_reply(self, invocation: Invocation) -> str:
        try:
            return self._handle_invocation(invocation)
        except SkippedCompilerError as reason:
            if str(reason) not in self.summary.skip_reasons:
                self.summary.skip_reasons.append(str(reason))
            return ""
        # Any failure must reach the compiler: it would otherwise hang, or cache a plain object.
        except Exception as error:
            is_expected = isinstance(error, ClonepruneError | OSError)
            self.summary.error = str(error) if is_expected else f"internal error: {error!r}"
            return f"cloneprune: error: {self.summary.error}\n"

    def _handle_invocation(self, invocation: Invocation) -> str:
        """Return the replacement for the first argument of `invocation`, or "" to keep it."""
        if not invocation.generates_code:
            return ""
        if invocation.is_configure_test:
            self.summary.configure_test_count += 1
            return ""
        if invocation.program == "collect2":
            self.summary.linked_outputs.append(invocation.find_linked_path())
            return ""
        if not invocation.is_compiler:
            if "-c" not in invocation.arguments:
                return ""
            raise SkippedCompilerError(f"{invocation.program} (not GCC)")
        if invocation.has_plugin_flags:
            raise SkippedCompilerError("compiles that have the output of `cloneprune flags`")
        flags = self._get_flags(invocation)
        if object_path := invocation.find_object_path():
            self.summary.objects.append(object_path)
        reply = f"@{self._get_response_file((*flags, invocation.arguments[1]))}"
        if self._trailing_flags:
            last_arguments = (invocation.arguments[-1], *self._trailing_flags)
            reply += f"\0@{self._get_response_file(last_arguments)}"
        return reply

    def _get_flags(self, invocation: Invocation) -> list[str]:
        key = invocation.program_directory
        if key not in self._flags:
            try:
                self._flags[key] = self._compiler_flags.make_flags(invocation)
            except (SkippedCompilerError, ClonepruneError) as error:
                self._flags[key] = error
        if isinstance(flags := self._flags[key], Exception):
            raise flags.with_traceback(None)
        return flags

    def _get_response_file(self, arguments: tuple[str, ...]) -> str:
        if arguments not in self._response_files:
            path = os.path.join(self._directory, f"{len(self._response_files)}.rsp")
            escaped = (re.sub(r"""([\\"])""", r"\\\1", argument) for argument in arguments)
            with open(path, "wb") as file:
                file.write(os.fsencode(" ".join(f'"{argument}"' for argument in escaped)))
            self._response_files[arguments] = path
        return self._response_files[arguments]
