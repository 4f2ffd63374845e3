"""Running exported code."""

import ctypes
import json
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import polyfid as pf
from polyfid.files.export import javascript_source

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class Exports:
    """Each language's version of a model, in one folder."""

    def __init__(self, folder):
        self.folder = folder

    def compile(self, *arguments):
        done = subprocess.run([program("cc"), *STRICT, *arguments, "-lm"], cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[:3000]

    def library(self, model, *flags):
        pf.export(model, self.folder / "wing.c")
        self.compile(*flags, "-shared", "-fPIC", "wing.c", "-o", "wing.so")
        return ctypes.CDLL(str(self.folder / "wing.so"))

    @staticmethod
    def call(library, coded, outputs):
        """The statuses and the predictions."""
        X, Y = np.array(coded, dtype=float, order="C"), np.zeros((len(coded), outputs))
        return [library.wing_predict(x.ctypes, y.ctypes) for x, y in zip(X, Y, strict=True)], Y

    def module(self, model):
        pf.export(model, self.folder / "wing.py")
        return runpy.run_path(str(self.folder / "wing.py"))

    @staticmethod
    def node(model, expression, outputs=None):
        script = f"const model = {javascript_source(model, outputs)}; console.log(JSON.stringify({expression}));"
        return json.loads(subprocess.run([program("node")], input=script.encode(), capture_output=True).stdout)

    def predict(self, language, model, X):
        coded = model.inputs_.encode(X)
        if language == "c":
            return self.call(self.library(model, "-O2"), coded, len(model.output_names_))[1]
        if language == "python":
            return self.module(model)["predict"](X).reshape(len(X), -1)
        return np.array(self.node(model, f"{coded.tolist()}.map(model.predict)"))


@pytest.fixture
def exports(tmp_path):
    return Exports(tmp_path)
