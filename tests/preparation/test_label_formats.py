"""The same labels in each tool's format. SLEAP's files are written by sleap-io, and HDF5 tables by pandas."""

import base64
import json
import pickle
import shutil
import unicodedata

import h5py
import numpy as np
import pandas as pd
import pytest
import sleap_io
import yaml
from hypothesis import given
from label_samples import NAMES, altered, coco, export, photo, result_or_refusal, save, scene, spliced

from awapose_ext.errors import InputError
from awapose_ext.formats.images import read_image
from awapose_ext.formats.label_files import read_label_files
from awapose_ext.formats.video import writing_video
from awapose_ext.preparation.custom import prepare_custom

NAN = (np.nan, np.nan)
POINTS = {
    "a.png": [[(20, 16), (25, 20), (30, 12)], [(70, 60), NAN, (80, 52)]],
    "b.png": [[(40, 40), (45, 44), (50, 36)]],
    "c.png": [[NAN, (10, 60), (15, 64)]],
    "d.png": [[(60, 20), (55, 24), (50, 28)]],
}
EDGES = [NAMES[:2]]


def box(points):
    return [*(np.nanmin(points, axis=0) - 4).tolist(), *(np.nanmax(points, axis=0) + 4).tolist()]


def named(points):
    return [(name, x, y) for name, (x, y) in zip(NAMES, points, strict=True) if np.isfinite(x)]


def photos(folder):
    return [scene(folder / name, seed) for seed, name in enumerate(POINTS)]


def as_coco(folder, boxes=True):
    content = coco([path.name for path in photos(folder)])
    content["annotations"] = [
        dict(image_id=i, category_id=1, keypoints=[v for x, y in points for v in (x, y, 2)])
        | (dict(bbox=[*box(points)[:2], *np.subtract(box(points)[2:], box(points)[:2]).tolist()]) if boxes else {})
        for i, animals in enumerate(POINTS.values())
        for points in animals
    ]
    return save(folder / "labels.json", content)


def dlc_table(index):
    levels = [["lab"], ["one", "two"], NAMES, ["x", "y"]]
    columns = pd.MultiIndex.from_product(levels, names=["scorer", "individuals", "bodyparts", "coords"])
    return pd.DataFrame([np.ravel([*animals, [NAN] * 3][:2]) for animals in POINTS.values()], index, columns)


def as_dlc(folder, layout="fixed"):
    paths = [path.relative_to(folder) for path in photos(folder / "labeled-data/day")]
    table = dlc_table(
        [str(path) for path in paths] if layout == "table" else pd.MultiIndex.from_tuples(p.parts for p in paths)
    )
    if layout == "csv":
        table.to_csv(folder / "labeled-data/day/CollectedData_lab.csv")
    else:
        table.to_hdf(folder / "labeled-data/day/CollectedData_lab.h5", key="df_with_missing", format=layout)
    config = dict(scorer="lab", bodyparts="MULTI!", multianimalbodyparts=NAMES, skeleton=EDGES)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def sleap_labels(video):
    skeleton = sleap_io.Skeleton(list(NAMES), edges=[tuple(EDGES[0])], symmetries=[NAMES[1:]])
    return sleap_io.Labels(
        [
            sleap_io.LabeledFrame(
                video, n, [sleap_io.Instance.from_numpy(np.array(p, float), skeleton) for p in animals]
            )
            for n, animals in enumerate(POINTS.values())
        ]
    )


def as_sleap(folder, embed=False):
    labels = sleap_labels(sleap_io.Video.from_filename([str(path) for path in photos(folder / "photos")]))
    labels[1].instances.append(sleap_io.PredictedInstance.from_numpy(np.full((3, 2), 5.0), labels.skeleton))
    sleap_io.save_slp(labels, str(path := folder / "labels.slp"), embed=embed, verbose=False)
    if embed:
        shutil.rmtree(folder / "photos")
    return path


def as_yolo(folder):
    (folder / "labels/all").mkdir(parents=True)
    for path, animals in zip(photos(folder / "images/all"), POINTS.values(), strict=True):
        lines = []
        for points in animals:
            corners = np.reshape(box(points), (2, 2)) / (100, 80)
            triples = np.nan_to_num(np.column_stack([np.divide(points, (100, 80)), 2 * np.isfinite(points)[:, 0]]))
            lines.append(" ".join(map(str, [0, *corners.mean(axis=0), *(corners[1] - corners[0]), *triples.ravel()])))
        (folder / f"labels/all/{path.stem}.txt").write_text("\n".join(lines))
    config = dict(path="/another/machine", train="images/all", val="images/all", kpt_shape=[3, 3], flip_idx=[0, 2, 1])
    (folder / "data.yaml").write_text(yaml.safe_dump(config | dict(names={0: "cat"}, kpt_names={0: NAMES})))
    return folder / "data.yaml"


def label_studio_tasks(link="parent"):
    tasks = []
    for name, animals in POINTS.items():
        results, size = [], dict(original_width=100, original_height=80)
        for n, points in enumerate(animals):
            x1, y1, x2, y2 = box(points)
            value = dict(x=x1, y=y1 / 0.8, width=x2 - x1, height=(y2 - y1) / 0.8, rotation=0, rectanglelabels=["cat"])
            results.append(dict(id=f"box{n}", type="rectanglelabels", value=value, **size))
            for part, x, y in named(points):
                value = dict(x=x, y=y / 0.8, width=0.3, keypointlabels=[part])
                results.append(dict(id=f"{part}{n}", type="keypointlabels", value=value, **size))
                if link == "parent":
                    results[-1]["parentID"] = f"box{n}"
                elif link == "relation":
                    results.append(dict(type="relation", from_id=f"{part}{n}", to_id=f"box{n}"))
        annotations = [dict(result=results[:2], updated_at="2024"), dict(result=results, updated_at="2025")]
        tasks.append(dict(data=dict(img=f"/data/upload/3/0a1b2c3d-{name}"), annotations=annotations))
    return tasks


def as_label_studio(folder, link="parent"):
    photos(folder / "images")
    return save(folder / "export.json", label_studio_tasks(link))


def as_sleap_io_label_studio(folder):
    labels = sleap_labels(sleap_io.Video.from_filename([str(path) for path in photos(folder)]))
    sleap_io.save_labelstudio(labels, str(folder / "export.json"))
    return folder / "export.json"


def cvat_text(video=None):
    svg = '<line data-type="edge" data-node-from="1" data-node-to="2"></line>'
    svg += "".join(f'<circle data-node-id="{n}" data-label-name="{name}"></circle>' for n, name in enumerate(NAMES, 1))
    labels = f"<label><name>cat</name><type>skeleton</type><svg>{svg.replace('<', '&lt;')}</svg></label>"
    labels += "".join(f"<label><name>{name}</name><type>points</type><parent>cat</parent></label>" for name in NAMES)
    body = ""
    for number, (name, animals) in enumerate(POINTS.items()):
        shapes = ""
        for n, points in enumerate(animals, 1):
            parts = "".join(
                f'<points label="{part}" keyframe="1" outside="{int(np.isnan(x))}" points="{np.nan_to_num(x)},{y}"/>'
                for part, (x, y) in zip(NAMES, points, strict=True)
            )
            if video:
                between = parts.replace('keyframe="1"', 'keyframe="0"')
                body += f'<track label="cat"><skeleton frame="{number}">{parts}</skeleton>'
                body += f'<skeleton frame="{number + 4}">{between}</skeleton></track>'
            corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box(points))
            shapes += (
                f'<skeleton label="cat" group_id="{n}">{parts}</skeleton><box label="body" group_id="{n}" {corners}/>'
            )
        body += "" if video else f'<image id="{number}" name="{name}" width="100" height="80">{shapes}</image>'
    task = f"<mode>interpolation</mode><source>{video}</source>" * bool(video) + f"<labels>{labels}</labels>"
    return f"<annotations><version>1.1</version><meta><task>{task}</task></meta>{body}</annotations>"


def as_cvat(folder):
    photos(folder / "images")
    (folder / "annotations.xml").write_text(cvat_text())
    return folder


def labelme_file(name):
    shapes = []
    for n, points in enumerate(POINTS[name]):
        shapes.append(dict(label="cat", shape_type="rectangle", points=[box(points)[2:], box(points)[:2]], group_id=n))
        shapes += [dict(label=part, shape_type="point", points=[[x, y]], group_id=n) for part, x, y in named(points)]
    return dict(version="5.5.0", shapes=shapes, imagePath=name, imageData=None, imageWidth=100, imageHeight=80)


def as_labelme(folder, embed=False):
    for path in photos(folder):
        data = base64.b64encode(path.read_bytes()).decode() if embed else None
        save(path.with_name(f"{path.stem}_test.json"), labelme_file(path.name) | dict(imageData=data))
        if embed:
            path.unlink()
    return folder


def essence(prepared):
    labels = prepared.labels
    arrays = (labels.poses.keypoints, labels.poses.scores, labels.poses.boxes, labels.poses.image_ids)
    shown = [(p.id, p.width, p.height, p.pixel_hash) for p in labels.photos.values()]
    return (
        labels.skeleton.keypoints,
        labels.skeleton.flip_pairs,
        [a.round(4).tolist() for a in arrays],
        shown,
        prepared.split,
    )


@pytest.mark.parametrize(
    ("write", "options", "boxes", "edges"),
    [
        *((as_dlc, [layout], False, True) for layout in ("fixed", "table", "csv")),
        *((as_sleap, [embed], False, True) for embed in (False, True)),
        (as_yolo, [], True, False),
        *((as_label_studio, [link], True, False) for link in ("parent", "relation", None)),
        (as_sleap_io_label_studio, [], False, False),
        (as_cvat, [], True, True),
        *((as_labelme, [embed], True, False) for embed in (False, True)),
    ],
)
def test_every_format_gives_the_same_prepared_set(tmp_path, write, options, boxes, edges):
    expected = prepare_custom([as_coco(tmp_path / "coco", boxes)], tmp_path / "expected")
    prepared = prepare_custom([write(tmp_path / "tool", *options)], tmp_path / "out")
    assert essence(prepared) == essence(expected)
    assert expected.labels.poses.keypoints[1].tolist() == [[70, 60], [0, 0], [80, 52]]
    assert prepared.labels.skeleton.edges == (expected.labels.skeleton.edges if edges else ())


@pytest.mark.parametrize("tool", ["sleap", "cvat"])
def test_frames_are_taken_from_a_video_that_has_moved(tmp_path, tool):
    with writing_video(tmp_path / "old/walk.mp4", 100, 80, 25) as add:
        for number in range(8):
            add(np.full((80, 100, 3), 30 * number, np.uint8))
    if tool == "sleap":
        sleap_labels(sleap_io.Video.from_filename(str(tmp_path / "old/walk.mp4"))).save(str(file := tmp_path / "a.slp"))
    else:
        (file := tmp_path / "a.xml").write_text(cvat_text("walk.mp4"))
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(InputError, match=r"walk\.mp4 is missing.*--images"):
        prepare_custom([file], tmp_path / "out")
    labels = prepare_custom([file], tmp_path / "out", images=tmp_path / "new").labels
    levels = [read_image(labels.image_root / photo.file_name).mean() for photo in labels.photos.values()]
    assert levels == pytest.approx([0, 30, 60, 90], abs=3)
    assert {photo.video for photo in labels.photos.values()} == {"walk"}


def test_body_parts_added_in_a_later_folder(tmp_path):
    as_dlc(tmp_path)
    names = [f"labeled-data/before/{scene(tmp_path / 'labeled-data/before/a.png', 9).name}"] * 4
    dlc_table(names).iloc[:1, :4].to_hdf(tmp_path / "labeled-data/before/CollectedData_lab.h5", key="df_with_missing")
    for given_as in ([tmp_path / "config.yaml"], sorted(tmp_path.glob("*/*/*.h5"))):
        labels = prepare_custom(given_as, tmp_path / "out").labels
        assert (len(labels.photos), labels.poses.scores[0].tolist()) == (5, [2, 2, 0])


def test_a_pickle_in_a_label_file_is_never_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with h5py.File(as_dlc(tmp_path, "table") / "labeled-data/day/CollectedData_lab.h5", "a") as file:
        file["df_with_missing"].attrs["non_index_axes"] = np.bytes_(pickle.dumps(Payload(), 0))
    with pytest.raises(InputError, match=r"CollectedData_lab\.h5.*never loaded"):
        prepare_custom([tmp_path], tmp_path / "out")
    assert len(prepare_custom([as_dlc(tmp_path, "csv")], tmp_path / "out").labels.photos) == 4
    assert not (tmp_path / "ran").exists()


def test_yolo_keeps_its_splits_and_takes_names_from_a_skeleton(tmp_path):
    as_yolo(tmp_path)
    for kind, suffix in (("images", "png"), ("labels", "txt")):
        (tmp_path / f"valid/{kind}").mkdir(parents=True)
        (tmp_path / f"{kind}/all/d.{suffix}").rename(tmp_path / f"valid/{kind}/d.{suffix}")
    config = dict(train="images/all", val="../valid/images", test="../test/images", kpt_shape=[3, 3], names=["cat"])
    (tmp_path / "data.yaml").write_text(yaml.safe_dump(config))
    prepared = prepare_custom([tmp_path], tmp_path / "out", skeleton=save(tmp_path / "own.txt", dict(keypoints=NAMES)))
    assert (prepared.split, prepared.labels.skeleton.keypoints) == (
        dict(train=[1, 2, 3], val=[4], test=[]),
        tuple(NAMES),
    )


def test_points_of_two_animals_need_groups(tmp_path):
    content = labelme_file("a.png")
    content["shapes"] = [shape | dict(group_id=None) for shape in content["shapes"] if shape["shape_type"] == "point"]
    with pytest.raises(InputError, match=r"a\.json: has 'nose', 'right_ear' twice in one animal"):
        read_label_files([save(tmp_path / "a.json", content)])


def test_names_typed_by_hand_are_one_keypoint(tmp_path):
    as_labelme(tmp_path)
    (tmp_path / "d_test.json").write_text(json.dumps(labelme_file("d.png")).replace("left_ear", "Left ear "))
    (file,) = read_label_files([tmp_path])
    assert (file.labels.skeleton.keypoints, file.labels.poses.keypoints[-1, 1].tolist()) == (tuple(NAMES), [55, 24])


def test_coco_as_labs_write_it(tmp_path):
    clean = prepare_custom([as_coco(tmp_path / "clean")], tmp_path / "expected")
    content = json.loads(as_coco(tmp_path / "odd").read_text().replace("NaN, NaN, 2", "-1, -1, 2"))
    for image in content["images"]:
        name = f"caf\N{LATIN SMALL LETTER E WITH ACUTE}_{image['file_name']}"
        (tmp_path / "odd/images/train").mkdir(parents=True, exist_ok=True)
        (tmp_path / "odd" / image["file_name"]).rename(
            tmp_path / "odd/images/train" / unicodedata.normalize("NFD", name)
        )
        image.update(id=f"img-{image['id']}", file_name=name.upper(), width=-1, height=0, species=None)
    for n, annotation in enumerate(content["annotations"]):
        annotation.update(id=f"ann-{n}", image_id=f"img-{annotation['image_id']}", iscrowd=None, score=None, area=None)
    odd = prepare_custom([save(tmp_path / "odd/annotations/train_annotations.coco.json", content)], tmp_path / "out")
    assert essence(odd)[:-1] == essence(clean)[:-1]


@pytest.mark.parametrize(
    ("category", "message"), [(7, "category id 7, which `categories` does not declare"), (0, "names no keypoints")]
)
def test_a_wrong_category_id_is_named(tmp_path, category, message):
    content = json.loads(
        export(tmp_path / "a.json").read_text().replace('"category_id": 1', f'"category_id": {category}')
    )
    with pytest.raises(InputError, match=message):
        prepare_custom([save(tmp_path / "a.json", content)], tmp_path / "out")


def test_a_scorer_or_a_video_is_no_split(tmp_path):
    as_dlc(tmp_path, "csv")
    shutil.copytree(tmp_path / "labeled-data/day", other := tmp_path / "labeled-data/test")
    text = (other / "CollectedData_lab.csv").read_text().replace(",day,", ",test,")
    (other / "CollectedData_lab.csv").unlink()
    (other / "CollectedData_Val.csv").write_text(text)
    assert prepare_custom(sorted(tmp_path.glob("*/*/*.csv")), tmp_path / "out").labels.info.folds == "random"


@pytest.mark.parametrize("folder", ["labeled-data/night", "night"])
def test_another_videos_frames_are_refused(tmp_path, folder):
    labels = as_dlc(tmp_path / "project", "csv") / "labeled-data/day/CollectedData_lab.csv"
    for name in POINTS:
        photo(tmp_path / folder / name)
    with pytest.raises(InputError, match=r"frames of 'day'.*another video's"):
        prepare_custom([labels], tmp_path / "out", images=tmp_path / folder)


@given(altered([label_studio_tasks("relation")[0], labelme_file("a.png")]))
def test_any_json_is_read_or_refused(tmp_path, content):
    if isinstance(content, list):
        result_or_refusal(read_label_files, [save(tmp_path / "a.json", content[:1])])
        result_or_refusal(read_label_files, [save(tmp_path / "a.json", content[-1] if content else None)])


@given(
    spliced(cvat_text().encode()),
    spliced(b"train: .\nkpt_shape: [1, 2]\nflip_idx: [0]\nnames: {0: a}"),
    spliced(b"0 .5 .5 .2 .2 .5 .5"),
)
def test_any_text_is_read_or_refused(tmp_path, xml, config, row):
    photo(tmp_path / "a.png")
    for name, data in (("a.xml", xml), ("a.txt", row), ("a.yaml", config)):
        (tmp_path / name).write_bytes(data)
        result_or_refusal(read_label_files, [tmp_path / name])
