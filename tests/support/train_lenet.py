"""Trains LeNet in real MindSpore, the way its model zoo does. The argument names the dataset module."""

import importlib
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn
from mindspore.train import Callback, CheckpointConfig, LossMonitor, Model, ModelCheckpoint, TimeMonitor

ds = importlib.import_module(sys.argv[1])
launched = sys.argv[1] != "feedline"
ms.set_seed(1)


def write_digits(prefix, count):
    """Noise with a bright bar, whose height is the class."""
    rng = np.random.default_rng(count)
    labels, images = rng.integers(0, 10, count, np.uint8), rng.integers(0, 120, (count, 28, 28), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[2 * label + 3 : 2 * label + 6, 4:24] += 120
    Path(f"{prefix}-images-idx3-ubyte").write_bytes(np.array([2051, count, 28, 28], ">i4").tobytes() + images.tobytes())
    Path(f"{prefix}-labels-idx1-ubyte").write_bytes(np.array([2049, count], ">i4").tobytes() + labels.tobytes())


def digits(usage):
    data = ds.MnistDataset(".", usage).map(ds.transforms.TypeCast(ms.int32), "label")
    steps = [ds.vision.Resize((32, 32)), ds.vision.Rescale(1 / 64, -1), ds.vision.HWC2CHW()]
    return data.map(steps, "image").batch(32, drop_remainder=True)


def lenet():
    net = nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    return Model(net, loss, nn.Adam(net.trainable_params(), 3e-3), metrics={"accuracy"})


class Labels(Callback):
    def __init__(self):
        self.kept = {}

    def on_train_step_end(self, run_context):
        state = run_context.original_args()
        self.kept.setdefault(state.cur_epoch_num, []).append(state.train_dataset_element[1])

    def of(self, epoch):
        return tuple(np.concatenate([tensor.asnumpy() for tensor in self.kept[epoch]]))


write_digits("train", 320)
write_digits("t10k", 128)
if launched:
    ms.set_context(mode=ms.GRAPH_MODE)
    importlib.import_module("mindspore.graph._pijit.pijit_func_white_list")  # It imports dataset names late.
model, labels, test = lenet(), Labels(), digits("test")
assert type(test).__module__.startswith("feedline")
assert model.eval(test)["accuracy"] < 0.3
saver = ModelCheckpoint("lenet", "saved", CheckpointConfig(save_checkpoint_steps=10))
callbacks = [LossMonitor(10), TimeMonitor(), saver, labels, ms.SummaryCollector("summary")]
model.train(4, digits("train"), callbacks, dataset_sink_mode=launched)
assert model.eval(test, dataset_sink_mode=True)["accuracy"] > 0.9
assert Path("saved/lenet-4_10.ckpt").exists()
assert len({labels.of(epoch) for epoch in (1, 2, 3, 4)}) == 4
assert len({tuple(sorted(labels.of(epoch))) for epoch in (1, 2, 3, 4)}) == 1

for data in (digits("train"), digits("train").loader(seed=1)):
    resumed = Labels()
    model.fit(4, data, test, callbacks=[resumed, LossMonitor(10)], initial_epoch=3)
    assert list(resumed.kept) == [4] and resumed.of(4) == labels.of(4)

if not launched:
    ds.config.set_iterator_output("mindspore")
    try:
        ms.DatasetHelper(digits("test"))
    except AttributeError as error:
        assert "dataset_sink_mode=False" in str(error)
    else:
        raise AssertionError("sink mode was not refused")
hits = [
    model.predict(row["image"]).asnumpy().argmax(1) == row["label"].asnumpy() for row in test.create_dict_iterator()
]
assert np.mean(hits) > 0.9 and np.size(hits) == 128
pairs = ds.GeneratorDataset([(ms.Tensor([1.0, 2.0]), n) for n in range(2)], ["x", "n"], shuffle=False)
assert [[value.asnumpy().tolist() for value in row] for row in pairs.batch(2)] == [[[[1, 2], [1, 2]], [0, 1]]]
assert [[value.asnumpy().tolist() for value in row] for row in pairs] == [[[1, 2], 0], [[1, 2], 1]]
print("learned")
