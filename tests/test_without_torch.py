import subprocess
import sys

PROGRAM = """
import sys

class NoTorch:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name="torch")

sys.meta_path.insert(0, NoTorch())
from crfcore import *
import crfcore

assert CRF().fit(["ab"], [["A", "B"]]).predict_single("ab") == ["A", "B"]
for name in ("nn", "BiLSTMCRF"):
    try:
        getattr(crfcore, name)
    except ImportError as error:
        print(error)
"""


def test_the_rest_works_and_the_torch_names_say_how_to_install_it():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert result.stdout.count("pip install torch") == 2
