"""Turns the texts of Protobuf schemas into descriptors."""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Registries leave out Google's and Confluent's own types. This puts them in the default pool.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
import grpc_tools  # noqa: F401  # run below; imported so that its absence is reported as such
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from spasc.errors import UnavailableError
from spasc.events.formats.registry import Source

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
_OWN_NAME = "schema-being-read.proto"

Files = dict[str, FileDescriptorProto]


def compile_sources(sources: list[Source]) -> FileDescriptor:
    """The last of the sources, each of which is a .proto text or a descriptor in base64."""
    files: Files = {}
    for name, text in sources:
        if _BASE64.fullmatch(text):
            file = FileDescriptorProto.FromString(base64.b64decode(text))
            _add_standard(files, list(file.dependency))
        else:
            _add_standard(files, _IMPORT.findall(text))
            file = _compile(text, files)
        file.name = name or _OWN_NAME
        files.setdefault(file.name, file)
    pool = descriptor_pool.DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return pool.FindFileByName(_OWN_NAME)


def _add_standard(files: Files, names: list[str]) -> None:
    for name in names:
        try:
            standard = descriptor_pool.Default().FindFileByName(name)
        except KeyError:
            continue
        if name not in files:
            file = FileDescriptorProto.FromString(standard.serialized_pb)
            _add_standard(files, list(file.dependency))
            files[name] = file


def _compile(text: str, imports: Files) -> FileDescriptorProto:
    """Only protoc reads .proto text."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            known = FileDescriptorSet(file=imports.values())
            Path(folder, "known").write_bytes(known.SerializeToString())
            Path(folder, _OWN_NAME).write_text(text, "utf-8")
            flags = ["--descriptor_set_in=known", "--descriptor_set_out=made", "--proto_path=."]
            command = [sys.executable, "-m", "grpc_tools.protoc", *flags, _OWN_NAME]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode and _OWN_NAME in done.stderr:
                raise ValueError(done.stderr.replace(f"{_OWN_NAME}:", "").strip())
            if done.returncode:
                raise OSError(done.stderr.strip() or f"it ended with status {done.returncode}")
            return FileDescriptorSet.FromString(Path(folder, "made").read_bytes()).file[0]
    except OSError as error:  # no fault of the schema's, so its events must wait
        raise UnavailableError(f"Cannot run protoc in a temporary folder: {error}") from None
