import configparser

from tests.support.paths import ROOT


def test_every_file_of_the_package_is_shipped():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    patterns = ["*.py", *(pattern.strip() for pattern in config["options.package_data"]["*"].split(","))]
    packages = [marker.parent for marker in (ROOT / "symphony").rglob("__init__.py")]
    shipped = {file for package in packages for pattern in patterns for file in package.glob(pattern)}
    present = {file for file in (ROOT / "symphony").rglob("*") if file.is_file() and file.suffix != ".pyc"}
    assert present == shipped
