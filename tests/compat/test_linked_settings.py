import copy
import subprocess
import sys

import pytest
from mmengine.config import Config
from runners import config

from awapose_ext.shipped import config_path

BASE = "data = dict(root='old', fold=1)\ntrain = dict(sets=[dict(data=data)])\ntest = dict(data=data)\n"
LINKED = "custom_imports = dict(imports=['awapose_ext'])\nlinked = dict(data='data')\n"


def chain(folder, *texts):
    """Files that each inherit from the one before."""
    for i, text in enumerate(texts):
        (folder / f"{i}.py").write_text(f"_base_ = '{i - 1}.py'\n" * (i > 0) + text)
    return folder / f"{i}.py"


@pytest.mark.parametrize(("linked", "expected"), [("", "old"), (LINKED, "new")])
def test_a_changed_setting_reaches_its_uses_only_if_linked(tmp_path, linked, expected):
    assert (
        Config.fromfile(chain(tmp_path, linked + BASE, "data = dict(root='new')")).train.sets[0].data.root == expected
    )
    Config.fromfile(tmp_path / "0.py").dump(tmp_path / "dumped.py")
    for name in ("0.py", "dumped.py"):
        loaded = copy.deepcopy(Config.fromfile(tmp_path / name))
        loaded.merge_from_dict({"data.root": "new"})
        assert loaded.train.sets[0].data == loaded.test.data == dict(root=expected, fold=1)


@pytest.mark.parametrize("value", ["True", "'yes'", "['a']", "None", "dict(test='train')", "dict(a=1)"])
def test_anyone_may_have_a_key_called_linked(tmp_path, value):
    loaded = Config.fromfile(chain(tmp_path, f"linked = {value}\n{BASE}", "data = dict(root='new')"))
    loaded.merge_from_dict({"test.data.fold": 2})
    assert loaded.to_dict().keys() == {"linked", "data", "train", "test"} and loaded.test.data == dict(
        root="old", fold=2
    )


@pytest.mark.parametrize("own_fold", [1, 3])  # 1 is also what the top-level setting says at that point
def test_a_nested_value_wins_and_its_other_keys_still_follow(tmp_path, own_fold):
    loaded = Config.fromfile(chain(tmp_path, LINKED + BASE, f"test = dict(data=dict(fold={own_fold}))"))
    loaded.merge_from_dict({"data.root": "new", "data.fold": 2})
    assert (loaded.train.sets[0].data, loaded.test.data) == (dict(root="new", fold=2), dict(root="new", fold=own_fold))
    loaded.dump(tmp_path / "dumped.py")
    assert Config.fromfile(tmp_path / "dumped.py").to_dict() == loaded.to_dict()


def test_the_command_line_can_set_a_nested_value():
    loaded = config("awa/hrnet-tiny.py", test_dataloader__dataset__data__fold=4, data__root="new")
    found = [loader.dataset.data for loader in (loaded.val_dataloader, loaded.test_dataloader)]
    assert [(data.root, data.fold) for data in found] == [("new", 1), ("new", 4)]


def test_an_encoder_with_its_own_type_is_left_whole(tmp_path):
    own = dict(type="MSRAHeatmap", input_size=(128, 96), heatmap_size=(32, 24), sigma=2)
    text = f"_base_ = {str(config_path('awa/hrnet-tiny.py'))!r}\ncodec = dict(blur_kernel_size=5)\n"
    (tmp_path / "a.py").write_text(text + f"_base_.train_dataloader.dataset.pipeline[-2].encoder = {own}")
    loaded = Config.fromfile(tmp_path / "a.py")
    assert loaded.train_dataloader.dataset.pipeline[-2].encoder == own
    assert loaded.model.head.decoder.blur_kernel_size == 5


def test_it_all_holds_where_the_config_itself_imports_the_plugin(tmp_path):
    """As under `mim`. The file has been read by then."""
    path = chain(tmp_path, LINKED + BASE, "data = dict(root='new')\ntest = dict(data=dict(fold=3))")
    code = f"from mmengine import Config; c = Config.fromfile({str(path)!r}); print(c.train.sets[0].data, c.test.data)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == "{'root': 'new', 'fold': 1} {'root': 'new', 'fold': 3}"
