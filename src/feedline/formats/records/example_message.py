"""TensorFlow's `Example` message, declared at run time so that neither TensorFlow nor generated code is needed."""

import functools
from typing import Any

from feedline.core.errors import require

KINDS = ("bytes_list", "float_list", "int64_list")


@functools.cache
def example_class(name: str = "Example") -> Any:
    """Used as TensorFlow's: `example.features.feature[name].int64_list.value`.

    A "SequenceExample" begins as an `Example` does, so it reads both. Its second map is declared as the list it is.
    """
    descriptors = require("google.protobuf.descriptor_pb2", "formats", "TFRecord")
    from google.protobuf import descriptor_pool, message_factory

    field = descriptors.FieldDescriptorProto
    file = descriptors.FileDescriptorProto(name="example.proto", package="feedline", syntax="proto3")

    def nest(message: Any, name: str, number: int, kind: str, **more: Any) -> None:
        message.field.add(name=name, number=number, type=field.TYPE_MESSAGE, type_name=f".feedline.{kind}", **more)

    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    item_types = (field.TYPE_BYTES, field.TYPE_FLOAT, field.TYPE_INT64)
    for number, (kind, item) in enumerate(zip(KINDS, item_types, strict=True), 1):
        file.message_type.add(name=kind).field.add(name="value", number=1, type=item, label=field.LABEL_REPEATED)
        nest(feature, kind, number, kind, oneof_index=0)
    features = file.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry")
    entry.options.map_entry = True
    entry.field.add(name="key", number=1, type=field.TYPE_STRING)
    nest(entry, "value", 2, "Feature")
    nest(features, "feature", 1, "Features.FeatureEntry", label=field.LABEL_REPEATED)
    nest(file.message_type.add(name="Example"), "features", 1, "Features")
    nest(file.message_type.add(name="Steps"), "feature", 1, "Feature", label=field.LABEL_REPEATED)
    named = file.message_type.add(name="NamedSteps")
    named.field.add(name="key", number=1, type=field.TYPE_STRING)
    nest(named, "value", 2, "Steps")
    nest(file.message_type.add(name="Sequences"), "entries", 1, "NamedSteps", label=field.LABEL_REPEATED)
    nest(sequence := file.message_type.add(name="SequenceExample"), "context", 1, "Features")
    nest(sequence, "sequences", 2, "Sequences")
    # A pool of our own, so that TensorFlow can be imported beside it.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"feedline.{name}"))
