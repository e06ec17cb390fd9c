"""Each shipped manifest on a minimal copy of its download's layout, and images packed in shards."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from ovda.datasets.manifest import list_shipped_manifests
from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run


def describe_unsplit_download(directory, first_directory, second_directory, labels=None):
    labels = labels or (first_directory, second_directory)
    return (
        directory,
        {},
        {"all": {f"{first_directory}/1.jpg": labels[0], f"{second_directory}/2.jpg": labels[1]}},
    )


def describe_coop_download(directory, file, prefix, first_directory, second_directory):
    rows = {
        "train": [[f"{first_directory}1.jpg", 0, "x y"], [f"{second_directory}2.jpg", 1, "z"]],
        "test": [[f"{second_directory}3.jpg", 1, "z"]],
    }
    other_files = {
        file: json.dumps(rows | {"val": [[f"{first_directory}4.jpg", 0, "x y"]]}),
        f"{prefix}{first_directory}4.jpg": "",
    }
    return (
        directory,
        other_files,
        {split: {prefix + path: name for path, _, name in split_rows} for split, split_rows in rows.items()},
    )


def build_struct_array(fields, *rows):
    return np.array(list(rows), dtype=[(name, object) for name in fields.split()])


def build_splits(train, test):
    return {"train": train, "test": test}


DEVKIT, OFFICE_HOME, CARS_FIELDS = (
    "ILSVRC2012_devkit_t12/data",
    "OfficeHomeDataset_10072016",
    "bbox_x1 class fname",
)
# By manifest: the image directory, the download's other files, and each split's true labels by path.
DOWNLOADS = {
    **{
        f"office31-{domain}": describe_unsplit_download(
            domain, "images/back_pack", "images/mug", ("back_pack", "mug")
        )
        for domain in ("amazon", "dslr", "webcam")
    },
    "office31-synthetic": describe_unsplit_download("Modern-Office-31/synthetic", "back_pack", "mug"),
    **{
        f"office-home-{domain.split()[0].lower()}": describe_unsplit_download(
            f"{OFFICE_HOME}/{domain}", "Alarm_Clock", "TV"
        )
        for domain in ("Art", "Clipart", "Product", "Real World")
    },
    **{
        f"adaptiope-{domain.split('_')[0]}": describe_unsplit_download(
            f"Adaptiope/{domain}", "acoustic guitar", "axe"
        )
        for domain in ("product_images", "real_life", "synthetic")
    },
    "visda-synthetic": describe_unsplit_download("visda-2017/train", "bus", "train"),
    "visda-real": describe_unsplit_download("visda-2017/validation", "bus", "train"),
    "eurosat": describe_unsplit_download(
        "2750", "AnnualCrop", "SeaLake", ("Annual Crop Land", "Sea or Lake")
    ),
    "caltech101": (
        "caltech-101/101_ObjectCategories",
        {"BACKGROUND_Google/1.jpg": "", "Faces_easy/1.jpg": ""},
        {"all": {"Faces/1.jpg": "face", "car_side/1.jpg": "car side"}},
    ),
    "imagenet": (
        "imagenet",
        {
            f"{DEVKIT}/ILSVRC2012_validation_ground_truth.txt": "2\n1\n",
            f"{DEVKIT}/meta.mat": {
                "synsets": build_struct_array("ILSVRC2012_ID WNID", (1, "n02119789"), (2, "n04008634"))
            },
        },
        build_splits(
            {"train/n01440764/n01440764_18.JPEG": "tench"},
            {"val/ILSVRC2012_val_00000001.JPEG": "projectile", "val/ILSVRC2012_val_00000002.JPEG": "kit fox"},
        ),
    ),
    "sun397": (
        "SUN397",
        {
            "../Training_01.txt": "/a/abbey/sun_a.jpg\r\n",
            "../Testing_01.txt": "/c/church/indoor/sun_b.jpg\r\n",
        },
        build_splits({"a/abbey/sun_a.jpg": "/a/abbey"}, {"c/church/indoor/sun_b.jpg": "/c/church/indoor"}),
    ),
    "food101": (
        "food-101",
        {"meta/train.json": '{"apple_pie": ["apple_pie/1"]}', "meta/test.json": '{"pho": ["pho/2"]}'},
        build_splits({"images/apple_pie/1.jpg": "apple_pie"}, {"images/pho/2.jpg": "pho"}),
    ),
    "gtsrb": (
        "GTSRB",
        {"../GT-final_test.csv": "Filename;Width;ClassId\n00000.ppm;53;14\n"},
        build_splits({"Training/00013/00000_00000.ppm": "yield"}, {"Final_Test/Images/00000.ppm": "stop"}),
    ),
    "dtd": (
        "dtd",
        {
            "labels/train1.txt": "banded/b_1.jpg",
            "labels/val1.txt": "woven/w_1.jpg",
            "labels/test1.txt": "woven/w_2.jpg",
        },
        build_splits(
            {"images/banded/b_1.jpg": "banded", "images/woven/w_1.jpg": "woven"},
            {"images/woven/w_2.jpg": "woven"},
        ),
    ),
    "ucf101": (
        "UCF-101-midframes",
        {
            "../ucfTrainTestlist/trainlist01.txt": "ApplyEyeMakeup/v_ApplyEyeMakeup_g08_c01.avi 1\r\n",
            "../ucfTrainTestlist/testlist01.txt": "YoYo/v_YoYo_g01_c01.avi\r\n",
        },
        build_splits(
            {"Apply_Eye_Makeup/v_ApplyEyeMakeup_g08_c01.jpg": "ApplyEyeMakeup"},
            {"Yo_Yo/v_YoYo_g01_c01.jpg": "YoYo"},
        ),
    ),
    "fgvc-aircraft": (
        "fgvc-aircraft-2013b/data",
        {"images_variant_train.txt": "0034309 Cessna 172\n", "images_variant_test.txt": "1025794 F/A-18\n"},
        build_splits({"images/0034309.jpg": "Cessna 172"}, {"images/1025794.jpg": "F/A-18"}),
    ),
    "flowers102": (
        "flowers-102",
        {
            "setid.mat": {
                "trnid": np.uint16([[3, 5]]),
                "valid": np.uint16([[1, 6]]),
                "tstid": np.uint16([[2, 4]]),
            },
            "imagelabels.mat": {"labels": np.uint8([[77, 1, 102, 1, 1, 1]])},
        },
        build_splits(
            {"jpg/image_00001.jpg": "passion flower", "jpg/image_00003.jpg": "blackberry lily"}
            | dict.fromkeys(["jpg/image_00005.jpg", "jpg/image_00006.jpg"], "pink primrose"),
            dict.fromkeys(["jpg/image_00002.jpg", "jpg/image_00004.jpg"], "pink primrose"),
        ),
    ),
    "oxford-pets": (
        "oxford-iiit-pet",
        {
            "annotations/trainval.txt": "Abyssinian_100 1 1 1\n",
            "annotations/test.txt": "basset_hound_2 4 2 3\n",
        },
        build_splits(
            {"images/Abyssinian_100.jpg": "Abyssinian"}, {"images/basset_hound_2.jpg": "basset_hound"}
        ),
    ),
    "stanford-cars": (
        "stanford_cars",
        {
            "devkit/cars_meta.mat": {
                "class_names": np.array(["AM General Hummer SUV 2000", "Acura RL 2012"], object)
            },
            "devkit/cars_train_annos.mat": {
                "annotations": build_struct_array(CARS_FIELDS, (9, 2, "00001.jpg"))
            },
            "cars_test_annos_withlabels.mat": {
                "annotations": build_struct_array(CARS_FIELDS, (9, 1, "00001.jpg"))
            },
        },
        build_splits(
            {"cars_train/00001.jpg": "2012 Acura RL"}, {"cars_test/00001.jpg": "2000 AM General Hummer SUV"}
        ),
    ),
    "caltech101-coop": describe_coop_download(
        "caltech-101/101_ObjectCategories", "../split_zhou_Caltech101.json", "", "a/", "b/"
    ),
    "dtd-coop": describe_coop_download("dtd", "split_zhou_DescribableTextures.json", "images/", "a/", "b/"),
    "eurosat-coop": describe_coop_download("eurosat/2750", "../split_zhou_EuroSAT.json", "", "a/", "b/"),
    "food101-coop": describe_coop_download("food-101", "split_zhou_Food101.json", "images/", "a/", "b/"),
    "flowers102-coop": describe_coop_download(
        "oxford_flowers", "split_zhou_OxfordFlowers.json", "jpg/", "", ""
    ),
    "oxford-pets-coop": describe_coop_download(
        "oxford_pets", "split_zhou_OxfordPets.json", "images/", "", ""
    ),
    "stanford-cars-coop": describe_coop_download(
        "stanford_cars", "split_zhou_StanfordCars.json", "", "cars_train/", "cars_test/"
    ),
    "sun397-coop": describe_coop_download(
        "sun397/SUN397", "../split_zhou_SUN397.json", "", "a/abbey/", "b/bar/"
    ),
    "ucf101-coop": describe_coop_download(
        "ucf101/UCF-101-midframes", "../split_zhou_UCF101.json", "", "a/", "b/"
    ),
}


def create_download(name, root):
    directory, other_files, splits = DOWNLOADS[name]
    for path, content in (other_files | {path: "" for labels in splits.values() for path in labels}).items():
        (file := (root / directory / path).resolve()).parent.mkdir(parents=True, exist_ok=True)
        savemat(file, content) if isinstance(content, dict) else file.write_bytes(content.encode())
    return splits


def get_labels_by_split(run):
    labels = run.dataset.true_labels
    return {
        split: {file.path: labels.get(file.path) for file in files}
        for split, files in run.dataset.files.items()
    }


@pytest.mark.parametrize("name", list_shipped_manifests())
def test_manifest_resolves_download_or_reports_its_url(name, tmp_path):
    request = Request(source=name, root=str(tmp_path), store=str(tmp_path / "store"))
    with pytest.raises(InputError, match=r"should hold .* Get it from https://"):
        resolve_run(request)
    expected = create_download(name, tmp_path)
    assert get_labels_by_split(resolve_run(request)) == expected


@pytest.mark.parametrize(
    ("name", "directory"),
    [
        *((f"office31-{domain}", f"Modern-Office-31/{domain}") for domain in ("amazon", "dslr", "webcam")),
        ("visda-synthetic", "train"),
        ("visda-real", "validation"),
        *((name, ".") for name in ("flowers102", "flowers102-coop", "oxford-pets", "oxford-pets-coop")),
    ],
)
def test_manifest_finds_download_as_it_unpacks(name, directory, tmp_path, monkeypatch):
    monkeypatch.setitem(DOWNLOADS, name, (directory, *DOWNLOADS[name][1:]))
    expected = create_download(name, tmp_path / "root")
    request = Request(source=name, root=str(tmp_path / "root"), store=str(tmp_path / "store"))
    assert get_labels_by_split(resolve_run(request)) == expected


def test_modern_office_directory_is_a_root_for_its_synthetic_domain_only(tmp_path):
    expected = create_download("office31-synthetic", tmp_path)
    request = Request(
        source="office31-synthetic", root=f"{tmp_path}/Modern-Office-31", store=f"{tmp_path}/store"
    )
    assert get_labels_by_split(resolve_run(request)) == expected
    other_root = (tmp_path / "Modern-Office-31").rename(tmp_path / "Adaptiope")
    with pytest.raises(InputError, match="is missing"):
        resolve_run(request.model_copy(update={"root": str(other_root)}))


def test_gtsrb_adapts_on_one_training_archive(tmp_path):
    expected = create_download("gtsrb", tmp_path)
    other_file = tmp_path / "GTSRB/Final_Training/Images/00014/00000_00000.ppm"
    other_file.parent.mkdir(parents=True)
    other_file.touch()
    request = Request(source="gtsrb", root=str(tmp_path), store=str(tmp_path / "store"))
    assert get_labels_by_split(resolve_run(request)) == expected
    shutil.rmtree(tmp_path / "GTSRB/Training")
    assert get_labels_by_split(resolve_run(request))["train"] == {
        "Final_Training/Images/00014/00000_00000.ppm": "stop"
    }


def test_missing_image_and_invalid_or_missing_list_are_reported(tmp_path):
    request = Request(source="dtd", root=str(tmp_path), store=str(tmp_path / "store"))
    create_download("dtd", tmp_path)
    (tmp_path / "dtd/images/woven/w_2.jpg").unlink()
    with pytest.raises(InputError, match=r"1 of 1 listed images are not in .*w_2.jpg"):
        resolve_run(request)
    (tmp_path / "dtd/labels/test1.txt").write_text("///")
    with pytest.raises(InputError, match=r"test1\.txt does not have the rows"):
        resolve_run(request)
    (tmp_path / "dtd/labels/test1.txt").unlink()
    with pytest.raises(InputError, match=r"no file labels/test1.txt .* Get it from"):
        resolve_run(request)


def test_imagenet_val_may_have_class_directories(tmp_path):
    create_download("imagenet", tmp_path)
    (tmp_path / "imagenet/val/n02119789").mkdir()
    shutil.move(min(tmp_path.glob("imagenet/val/*2.JPEG")), tmp_path / "imagenet/val/n02119789")
    request = Request(source="imagenet", root=str(tmp_path), store=str(tmp_path / "store"))
    assert list(get_labels_by_split(resolve_run(request))["test"].values()) == ["projectile", "kit fox"]
    shutil.rmtree(tmp_path / "imagenet" / DEVKIT)
    assert list(get_labels_by_split(resolve_run(request))["test"].values()) == [None, "kit fox"]


def write_hub_parquet(files, names, split):
    rows = {
        "img": [{"bytes": file.read_bytes(), "path": None} for file in files],
        "fine": [names.index(file.parent.name) for file in files],
    }
    features = {"img": {"_type": "Image"}, "fine": {"names": names, "_type": "ClassLabel"}}
    table = pa.table(rows, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    Path("packed/data").mkdir(parents=True, exist_ok=True)
    pq.write_table(table, f"packed/data/{split}-00000-of-00001.parquet")


def write_webdataset(files, names, split):
    Path("packed", split).mkdir(parents=True)
    Path("packed/classnames.txt").write_text("\n".join(names))
    with tarfile.open(f"packed/{split}/0.tar", "w") as shard:
        for index, file in enumerate(files):
            for extension, data in (
                ("cls", b"%d" % names.index(file.parent.name)),
                ("png", file.read_bytes()),
            ):
                member = tarfile.TarInfo(f"s{index:07}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))


@pytest.mark.parametrize("write_shard", [write_hub_parquet, write_webdataset])
def test_shards_and_directory_give_equal_predictions(write_shard, photos, adapt, monkeypatch, tmp_path):
    monkeypatch.setattr("ovda.datasets.archives.user_cache_path", lambda name: tmp_path / "cache")
    files, options = sorted(photos.glob("*/*")), ["--method", "zero-shot"]
    write_shard(files[:2], ["Trouser", "Sneaker", "Bag"], "train")
    write_shard(files, ["Trouser", "Sneaker", "Bag"], "test")
    shard_result, directory_result = adapt("packed", *options), adapt(photos, *options, "--store", "other")
    assert (shard_result["images"], shard_result["labelled"], shard_result["metrics"]) == (
        20,
        18,
        directory_result["metrics"],
    )
    assert (
        shard_result.read_table("predict")
        .drop("path")
        .equals(directory_result.read_table("predict").drop("path"))
    )
    assert adapt("packed", *options).ran == []

    path = shard_result.read_table("predict")["path"][3]
    shutil.rmtree(tmp_path / "cache")
    assert Source(str(tmp_path / "packed")).read(path) == files[3].read_bytes()
    Path("packed", path).parent.write_bytes(b"PAR1" * 100)
    with pytest.raises(InputError, match="Cannot extract"):
        resolve_run(Request(source="packed"))
