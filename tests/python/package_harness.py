"""What the tests of the Python packages share. PYTHONPATH has the packages, and the programs' harness."""

import warnings

import pandas as pd
from harness import ProgramTest, simulate_genome
from sklearn.utils.estimator_checks import check_estimator

__all__ = ["PackageTest", "read_frame", "simulate_genome"]


def read_frame(path, **options):
    return pd.read_csv(path, sep="\t", float_precision="round_trip", **options)


class PackageTest(ProgramTest):
    def assert_table(self, frame, name):
        """The program writes ten digits."""
        texts = [heading for heading in frame if not pd.api.types.is_numeric_dtype(frame[heading])]
        written = read_frame(self.dir / name, dtype=dict.fromkeys(texts, str)).fillna(dict.fromkeys(texts, ""))
        pd.testing.assert_frame_equal(frame.reset_index(drop=True), written, check_dtype=False, rtol=1e-9, atol=0)

    def failed_checks(self, estimator):
        """The message of each of scikit-learn's checks that fails."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = check_estimator(estimator, on_fail=None)
        self.assertGreater(len(results), 35)
        return {one["check_name"]: str(one["exception"])[:300] for one in results if one["status"] == "failed"}
