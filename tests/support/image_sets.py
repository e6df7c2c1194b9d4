"""Small datasets in the layouts of MNIST, CIFAR, CelebA, COCO, VOC and manifests."""

import json
import struct

import numpy as np
from PIL import Image

from tests.support.images import encoded, textured

# How editors save one text.
SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
}


def resave(path, form):
    path.write_bytes(SAVED_AS[form](path.read_text(encoding="utf-8")))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def photo(seed):
    return encoded(textured(24, 32, seed=seed))


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def write_mnist(root, prefix="train", count=6):
    images = np.stack([textured(28, 28, 1, seed) for seed in range(count)])
    labels = np.arange(count, dtype=np.uint8)[::-1]
    put(root / f"{prefix}-images-idx3-ubyte", idx(images[..., 0]))
    put(root / f"{prefix}-labels-idx1-ubyte", idx(labels))
    return images, labels


def cifar_images(count):
    """As pixels, and as the rows of planes that both editions store."""
    images = np.stack([textured(32, 32, seed=seed) for seed in range(count)])
    return images, np.ascontiguousarray(images.transpose(0, 3, 1, 2)).reshape(count, -1)


def write_cifar(root, count=6):
    images, planes = cifar_images(count)
    put(root / "data_batch_1.bin", np.column_stack([np.arange(count, dtype=np.uint8) % 10, planes]).tobytes())
    return images


def write_celeba(root, images=""):
    for number in range(3):
        put(root / images / f"face {number}.jpg", photo(number))
    put(root / "list_attr_celeba.txt", "3\nBald Young\nface 0.jpg  1 -1\nface 1.jpg -1 -1\nface 2.jpg -1  1\n")
    put(root / "list_eval_partition.txt", "face 2.jpg 0\nface 1.jpg 2\nface 0.jpg 0\n")
    return root


def coco_document():
    def annotation(image, category, box, segmentation):
        points = {"keypoints": [1, 2, 2, 0, 0, 0], "num_keypoints": 1, "caption": f"猫 {category}\u2029"}
        part = {"bbox": box, "category_id": category, "iscrowd": int(isinstance(segmentation, dict)), "area": 12.5}
        return {"image_id": image, "segmentation": segmentation, "segments_info": [part]} | part | points

    return {
        "images": [{"id": 2**40 + number, "file_name": f"图 {number}.jpg"} for number in range(3)],
        "annotations": [
            annotation(2**40 + 2, 7, [1, 2, 3, 4.5], [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12, 13, 14]]),
            annotation(2**40, 1, [0, 0, 8, 8], [[0, 0, 8, 0, 8, 8]]),
            annotation(2**40 + 2, 1, [5, 5, 2, 2], {"counts": [700, 8, 60], "size": [24, 32]}),
        ],
        "categories": [{"id": 1, "name": "cat", "isthing": 1}, {"id": 7, "name": "sky", "isthing": 0}],
    }


def write_coco(root, document=None):
    for number in range(3):
        put(root / f"图 {number}.jpg", photo(number))
    return put(root / "objects.json", json.dumps(document or coco_document(), indent=1, ensure_ascii=False))


def voc_xml(*objects):
    def element(name, box, flags=""):
        corners = "".join(f"<{tag}>{at}</{tag}>" for tag, at in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        return f"<object>\n<name>{name}</name>{flags}\n<bndbox>{corners}</bndbox>\n</object>\n"

    return f"<annotation>\n{''.join(element(*found) for found in objects)}</annotation>\n"


def write_voc(root):
    """Returns the class numbers of the masks."""
    annotations = {
        "a": voc_xml(
            ("狗", (0, 0, 10.5, 20), "<difficult>1</difficult>"), ("cat", (2, 3, 4, 5), "<truncated>1</truncated>")
        ),
        "b": voc_xml(),
        "c": voc_xml(("ant", (1, 1, 2, 2))),
    }
    mask = np.array([0, 1, 15, 20, 255], np.uint8)[textured(24, 32, 1)[..., 0] % 5]
    image = Image.fromarray(mask)
    image.putpalette(textured(16, 16).tobytes())
    (root / "SegmentationClass").mkdir(parents=True)
    for seed, (name, text) in enumerate(annotations.items()):
        put(root / "Annotations" / f"{name}.xml", text)
        put(root / "JPEGImages" / f"{name}.jpg", photo(seed))
        image.save(root / "SegmentationClass" / f"{name}.png")
    for task in ("Main", "Segmentation"):
        put(root / "ImageSets" / task / "train.txt", "a\nb\n")
        put(root / "ImageSets" / task / "val.txt", "c\n")
    return mask


def write_manifest(root, classes=(["dog"], ["cat\u2029x"], ["dog"])):
    lines = []
    for number, (usage, names) in enumerate(zip(("TRAIN", "train", "Eval"), classes, strict=True)):
        put(root / "图 片" / f"{number}.jpg", photo(number))
        line = {"source": f"图 片/{number}.jpg", "usage": usage, "annotation": [{"name": name} for name in names]}
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    return put(root / "data.manifest", "".join(lines))
