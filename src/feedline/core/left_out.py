"""The names of MindSpore that feedline leaves out, and a few of torch's, each with the nearest way to do the same.

A module's `__getattr__` raises `missing(__name__, name)`, and a class's calls `missing_member`. Python asks
neither for a submodule, so `MissingModules` answers those imports.
"""

import opcode
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from feedline.core.errors import warn

_OWN_READER = "Give GeneratorDataset an object with __getitem__ and __len__"
_HUB = "Load it with Hugging Face's datasets and pass it to from_huggingface"
_NO_SINK = (
    "There is no dataset sink: pass dataset_sink_mode=False to Model.train, eval, fit or DatasetHelper, "
    "and valid_dataset_sink_mode=False to fit"
)
_NO_BARRIER = (
    "To change a pipeline between epochs, give your source a set_epoch(epoch) method, "
    "or call feedline.current_epoch() in your function"
)
_NO_TREE = "dataset.explain() shows the pipeline, and dataset.to_json() writes it"
_START = "Workers are forked on Linux and spawned elsewhere. For threads instead, pass python_multiprocessing=False"
_ONE_BACKEND = "Leave the call out: feedline.video always decodes on the CPU"
_OWN_OPERATOR = "Pass your own function to map(), or subclass feedline.Transform"

# Each key lists the names that share its advice.
_TOP = {
    "Caltech101Dataset Caltech256Dataset Food101Dataset LFWDataset OmniglotDataset Places365Dataset "
    "RenderedSST2Dataset SUN397Dataset": "Its images lie in a folder for each class, which ImageFolderDataset reads",
    "CityscapesDataset EMnistDataset FlickrDataset Flowers102Dataset KITTIDataset LSUNDataset PhotoTourDataset "
    "QMnistDataset SBDataset SBUDataset SemeionDataset STL10Dataset SVHNDataset USPSDataset WIDERFaceDataset": (
        f"{_OWN_READER}, such as the reader for it in torchvision.datasets"
    ),
    "DIV2KDataset": f"{_OWN_READER} that gives each pair of images",
    "KMnistDataset": "It has MNIST's files, which MnistDataset reads",
    "FakeImageDataset RandomDataset": "Pass random arrays to NumpySlicesDataset",
    "AGNewsDataset AmazonReviewDataset DBpediaDataset SogouNewsDataset YahooAnswersDataset YelpReviewDataset": (
        "Read its files with CSVDataset, and pass column_names"
    ),
    "SST2Dataset": "Read its files with CSVDataset",
    "EnWik9Dataset PennTreebankDataset WikiTextDataset": "Read its files with TextFileDataset",
    "Multi30kDataset": "Read each language with TextFileDataset(shuffle=False), then rename and zip them",
    "CoNLL2000Dataset IMDBDataset IWSLT2016Dataset IWSLT2017Dataset SQuADDataset UDPOSDataset": _HUB,
    "GTZANDataset SpeechCommandsDataset": "Its clips lie in a folder for each class, which AudioFolderDataset reads",
    "CMUArcticDataset LibriTTSDataset LJSpeechDataset TedliumDataset YesNoDataset": (
        f"{_OWN_READER} that gives each path and transcript, and map audio.Decode over the paths"
    ),
    "OBSMindDataset": "Pass s3:// URLs to MindDataset, with the endpoint and keys in storage_options",
    "DSCallback WaitedDSCallback callback": _NO_BARRIER,
    "sync_wait_for_dataset": "Wait at a barrier of your own, such as mindspore.communication.comm_func.barrier()",
    "compare": "Compare the results of the two datasets' to_json()",
    "show": "Print dataset.explain() or dataset.to_json()",
    "engine samplers": "Datasets and samplers are in feedline itself, and settings in feedline.config",
    "dataloader": "feedline.torch.DataLoader takes the same datasets and samplers",
    "utils LineReader": "TextFileDataset and CSVDataset read lines, and dataset[i] gives any one of them",
    "imshow_det_bbox": "dataset.preview() draws images with their boxes",
    "BuiltinSampler IterSampler": "Subclass feedline.Sampler, or pass any iterable of indices as the sampler",
    "DictIterator TupleIterator": "Call dataset.create_dict_iterator() or dataset.create_tuple_iterator()",
    "AudioBaseDataset MappableDataset SourceDataset TextBaseDataset UnionBaseDataset VisionBaseDataset": (
        "Every dataset is a feedline.Dataset. For a source of your own, see GeneratorDataset"
    ),
    "BatchDataset BucketBatchByLengthDataset ConcatDataset FilterDataset MapDataset PaddedBatchDataset ProjectDataset "
    "RenameDataset RepeatDataset ShuffleDataset SkipDataset TakeDataset ZipDataset": (
        "Call the Dataset method of that name, which returns a plain feedline.Dataset"
    ),
    "DeserializedDataset": "Call feedline.deserialize",
    "SyncWaitDataset": _NO_BARRIER,
    "TransferDataset": _NO_SINK,
    "get_multiprocessing_start_method": _START,
    "get_video_backend set_video_backend": _ONE_BACKEND,
    "DebugHook": "It is in feedline.debug",
    "SentencePieceModel": "It is in feedline.text",
    "ErrorSamplesMode get_callback_timeout get_debug_mode get_enable_watchdog get_error_samples_mode "
    "get_multiprocessing_timeout_interval get_num_parallel_workers get_seed set_seed": "It is in feedline.config",
    "ArgoverseDataset Graph InMemoryGraphDataset": "GraphData reads and samples graphs",
}
_CONFIG = {
    "load": "Read the file yourself, and call set_seed and set_num_parallel_workers",
    "set_sending_batches": "Limit the batches with dataset.take(count)",
    "get_multiprocessing_start_method set_multiprocessing_start_method": _START,
    "get_video_backend set_video_backend": _ONE_BACKEND,
    "DebugHook PrintMetaDataHook": "It is in feedline.debug",
}
_OPERATORS = {
    "not_random": "Leave it out: cache() runs a function once, whatever it is marked with",
    "AudioTensorOperation CompoundOperation ImageTensorOperation PyTensorOperation TensorOperation "
    "TextTensorOperation VideoTensorOperation": _OWN_OPERATOR,
}
_MODULES: dict[str, Mapping[str, str]] = {
    "": _TOP,
    "config": _CONFIG,
    "audio": _OPERATORS,
    "text": _OPERATORS
    | {
        "CharNGram": "Load the table with Vectors.from_file, and average a word's n-grams in a function for map()",
        "FilterWikipediaXML": "Strip the markup with RegexReplace, or in a function for map()",
    },
    "transforms": _OPERATORS | {"Plugin": _OWN_OPERATOR, "vision": "The image operators are in feedline.vision"},
    "vision": _OPERATORS
    | {
        "DecodeVideo VideoDecoder read_video read_video_timestamps": (
            "feedline.video.Decode decodes the frames of a clip, and VideoFolderDataset lists videos"
        ),
        "TypeCast": "It is in feedline.transforms",
        "py_transforms_util": "Call an operator on the image, as in vision.Resize(224)(image)",
        "SoftDvppDecodeRandomCropResizeJpeg": "Use RandomCropDecodeResize",
        "SoftDvppDecodeResizeJpeg": "Use Decode, then Resize",
    },
    "mindrecord": {
        "FAILED SUCCESS": "A call that fails raises an error, so there is no status to check",
        "DbConnectionError MindRecordException MRMAddIndexError MRMAddSchemaError MRMBuildSchemaError MRMCloseError "
        "MRMCommitError MRMDefineBlobError MRMDefineCategoryError MRMDefineIndexError MRMFetchCandidateFieldsError "
        "MRMFetchDataError MRMFinishError MRMGenerateIndexError MRMGetMetaError MRMIndexGeneratorError "
        "MRMInitSegmentError MRMInvalidHeaderSizeError MRMInvalidPageSizeError MRMInvalidSchemaError MRMLaunchError "
        "MRMOpenError MRMOpenForAppendError MRMReadCategoryInfoError MRMSetHeaderError MRMUnsupportedSchemaError "
        "MRMValidateDataError MRMWriteDatasetError ParamMissError ParamTypeError ParamValueError PathNotExistsError "
        "UnknownError common": (
            "Catch ValueError or TypeError for a bad argument, and feedline.DataError for a bad row or file"
        ),
        "MindPage": "Read the file with MindDataset, and choose rows with filter()",
        "Cifar10ToMR Cifar100ToMR CsvToMR ImageNetToMR MnistToMR TFRecordToMR": (
            "Open the data with its source, such as ImageFolderDataset or CSVDataset, and call save(file_name) on it"
        ),
        "set_dec_mode set_enc_key set_enc_mode": "Files are not encrypted. Keep them on an encrypted disk or bucket",
    },
}
_MEMBERS = {
    "Dataset": {
        "device_que input_indexs to_device": _NO_SINK,
        "disable_sync get_sync_notifiers is_sync sync_update sync_wait": _NO_BARRIER,
        "create_ir_tree is_sharded is_shuffled iterator_bootstrap parse parse_tree post_parse pre_parse pre_process "
        "sampler": _NO_TREE,
        "recv send": "Give each rank its own rows with num_shards and shard_id, or send batches with a collective",
        "close_pool prepare_multiprocessing": "Leave the call out: workers start and stop by themselves",
        "batch_size copy_batch_size": "Call get_batch_size()",
        "dataset_size source_len": "Call get_dataset_size()",
        "column_names": "Call get_col_names()",
        "source": "Keep your own reference to the object that you gave to GeneratorDataset",
        "dynamic_min_max_shapes set_dynamic_columns": "output_shapes(estimate=True) tells which sides vary",
    },
    "Sampler": {
        "get_indices": "Iterate NumpySlicesDataset(numpy.arange(size), sampler=sampler)",
        "get_shuffle_mode is_sharded is_shuffled parse parse_child parse_child_for_minddataset "
        "parse_for_minddataset": _NO_TREE,
        "set_offset": "Pass offset to DistributedSampler",
    },
    "Schema": {"get_num_rows": "Read its attribute num_rows"},
    "DatasetCache": {"get_stat": "loader.stats() tells what each step has cost"},
}
# What users of torch and torchvision try first, by module or class.
_FROM_TORCH = {
    "": {
        "DataLoader": "It is in feedline.torch. A feedline dataset also has a loader() of its own",
        "ImageFolder": "Use ImageFolderDataset",
    },
    "vision": {
        "Compose": "Pass a list of operators to map(), or use feedline.transforms.Compose",
        "ColorJitter": "Use RandomColorAdjust",
    },
    "Dataset": {
        "state_dict load_state_dict": "The position belongs to a loader, so loop over dataset.loader() and ask that",
        "classes class_to_idx": "Call get_class_indexing()",
    },
}


def _advice(name: str, table: Mapping[str, str]) -> str | None:
    return next((advice for names, advice in table.items() if name in names.split()), None)


def _message(owner: str, name: str, kind: str) -> str | None:
    """`kind` is a key of `_MODULES` or `_MEMBERS`."""
    if advice := _advice(name, _MODULES.get(kind) or _MEMBERS.get(kind, {})):
        return f"{owner} leaves out MindSpore's {name}. {advice}."
    advice = _advice(name, _FROM_TORCH.get(kind, {}))
    return advice and f"{owner} has no {name}. {advice}."


def _asked_by_from_import() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_name == "__getattr__":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_FROM"]


def missing(module: str, name: str) -> Exception:
    """What the `__getattr__` of one of our modules raises. A submodule, such as `vision.utils`, goes by its family."""
    family = [*module.split("."), ""][1]
    if (message := _message(module, name, family)) is None:
        return AttributeError(f"module {module!r} has no attribute {name!r}", name=name)
    # `from ... import` would put its own words in the place of an AttributeError's.
    return ImportError(message, name=module) if _asked_by_from_import() else AttributeError(message)


class MissingModules:
    """A finder for the end of `sys.meta_path`, where only the imports arrive that are about to fail."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        owner, _, last = name.rpartition(".")
        package, _, family = owner.partition(".")
        if package == "feedline" and (message := _message(owner, last, family)):
            raise ModuleNotFoundError(message, name=name)


def refuse_callbacks(callbacks: object) -> None:
    if callbacks:
        raise ValueError(f"feedline leaves out MindSpore's dataset callbacks. {_NO_BARRIER}.")


def warn_if_ignored(name: str, value: object) -> None:
    """For an attribute that is set on a dataset. MindSpore keeps its count of rows there, and None clears that."""
    if name in ("dataset_size", "source_len") and value is not None:
        warn(
            f"Setting {name} does not change the length of a feedline dataset. "
            "Call take(count) to shorten it, or give a source of your own a __len__ to spare the counting"
        )


def missing_member(owner: object, kind: str, name: str) -> Any:
    """The body of a `__getattr__`, for an object that is a `kind`."""
    if not name.startswith("_") and (message := _message(f"feedline's {kind}", name, kind)):
        raise AttributeError(message)
    # Python also comes here when a property raises AttributeError. Asking again gives that error, or the usual one.
    return object.__getattribute__(owner, name)


class NoDevice:
    """Stands for an operator's `device` method, where a `__getattr__` would slow down the work on every row."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        raise AttributeError("feedline leaves out MindSpore's device. Leave the call out: operators run on the CPU.")
