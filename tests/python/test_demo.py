from pathlib import Path

from PIL import Image

from support.process import run_python

DEMO = Path(__file__).parents[2] / "examples" / "classify.py"


def run_demo(*arguments, **variables):
    code = (
        f"sys.argv[1:] = {list(map(str, arguments))}; runpy.run_path('{DEMO}', run_name='__main__')"
    )
    return run_python(code, imports="import runpy, sys", check=False, **variables)


def test_compares_seeded_weights_without_a_network(tmp_path):
    photograph, output = tmp_path / "grey photo.jpg", tmp_path / "map.png"
    Image.radial_gradient("L").resize((61, 47)).save(photograph)
    done = run_demo(photograph, "--output", output, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert "seeded random weights" in done.stdout
    assert "%" not in done.stdout
    assert "fell back to the CPU: 0" in done.stdout
    assert Image.open(output).size == (61, 47)


def test_names_a_file_that_is_no_image(tmp_path):
    done = run_demo(__file__, "--output", tmp_path / "map.png")
    assert done.returncode == 1
    assert f"cannot read {__file__} as an image" in done.stderr
    assert not (tmp_path / "map.png").exists()
