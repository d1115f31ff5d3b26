"""Protobuf messages, read by the descriptors of a registered schema."""

import binascii
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from subprocess import run
from sys import executable
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError
from grpc_tools import protoc

from consumers.formats.registry import RegisteredSchema

_MAIN = "the-registered-schema.proto"
# A registry knows these imports by heart, so schemas do not list them as references.
_BUILT_IN = {
    "google.protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
    "google.type": "calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month "
    "phone_number postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta type.decimal",
}


def reader(schema: RegisteredSchema) -> Callable[[bytes], Any]:
    pool = descriptor_pool.DescriptorPool()
    for file in _descriptors(schema):
        pool.Add(file)
    messages = pool.FindFileByName(_MAIN).message_types_by_name
    outline = FileDescriptorProto.FromString(pool.FindFileByName(_MAIN).serialized_pb)

    @cache
    def message_class(path: tuple[int, ...]) -> Any:
        node = outline.message_type[path[0]]
        descriptor = messages[node.name]
        for index in path[1:]:
            node = node.nested_type[index]
            descriptor = descriptor.nested_types_by_name[node.name]
        return message_factory.GetMessageClass(descriptor)

    def read(body: bytes) -> Any:
        path, start = _message_path(body)
        return _plain(message_class(path).FromString(body[start:]))

    return read


def _message_path(body: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the schema this is, and where it begins. A count and the indexes come as zigzag varints.

    >>> _message_path(b"\\x00..."), _message_path(b"\\x04\\x02\\x80\\x01...")
    (((0,), 1), ((1, 64), 4))
    """
    numbers: list[int] = []
    number = shift = 0
    for at, byte in enumerate(body[:64], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), at
    raise DecodeError("no message indexes")


def _plain(message: Any) -> Any:
    """As `MessageToDict`, which is several times slower and turns 64-bit numbers into strings."""
    if message.DESCRIPTOR.full_name.startswith("google.protobuf."):
        if message.DESCRIPTOR.name == "Any":  # its type need not be in the schema
            return {"type_url": message.type_url, "value": message.value}
        return json_format.MessageToDict(message)
    return {field.name: _field(field, value) for field, value in message.ListFields()}


def _field(field: Any, value: Any) -> Any:
    if not field.is_repeated:
        return _single(field, value)
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _single(values, value[key]) for key in sorted(value)}
    return [_single(field, each) for each in value] if field.message_type or field.enum_type else list(value)


def _single(field: FieldDescriptor, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return value


def _descriptors(schema: RegisteredSchema) -> list[FileDescriptorProto]:
    """Of the schema and all that it imports, each after its own imports."""
    files, sources = dict(_built_in()), {}
    for name, text in [*schema.imports.items(), (_MAIN, schema.text)]:
        if name in files:
            continue
        try:  # some clients register a descriptor in Base64, and some registries hand it back as it came
            files[name] = FileDescriptorProto.FromString(b64decode(text, validate=True))
            files[name].name = name
        except (binascii.Error, ValueError):
            sources[name] = text
    if sources:
        files |= {file.name: file for file in _compile(sources, FileDescriptorSet(file=files.values())).file}
    ordered: dict[str, FileDescriptorProto] = {}

    def visit(name: str) -> None:
        if name not in ordered:
            for needed in files[name].dependency:
                visit(needed)
            ordered[name] = files[name]

    visit(_MAIN)
    return list(ordered.values())


@cache
def _built_in() -> dict[str, FileDescriptorProto]:
    files = {}
    for package, names in _BUILT_IN.items():
        for name in names.split():
            with suppress(ImportError):
                file = FileDescriptorProto.FromString(import_module(f"{package}.{name}_pb2").DESCRIPTOR.serialized_pb)
                files[file.name] = file
    return files


def _compile(sources: dict[str, str], known: FileDescriptorSet) -> FileDescriptorSet:
    """The names come from the registry, so no file is called by them: protoc maps each name to a numbered file."""
    with TemporaryDirectory() as folder:
        Path(folder, "known").write_bytes(known.SerializeToString())
        command = [executable, "-m", protoc.__name__, "--descriptor_set_in=known", "--descriptor_set_out=out"]
        for number, (name, text) in enumerate(sources.items()):
            Path(folder, str(number)).write_text(text, "utf-8")
            command.append(f"--proto_path={name}={number}")
        compiler = run([*command, *(f"./{n}" for n in range(len(sources)))], cwd=folder, capture_output=True, text=True)
        if compiler.returncode < 0:
            raise OSError(f"protoc was ended by signal {-compiler.returncode}")
        if compiler.returncode:
            raise ValueError(compiler.stderr.strip().splitlines()[-1])
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
