"""The training parameters under CRFsuite's own names."""

from crfcore.models.crf import settings

_RENAMED = {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "pa_type": "type",
}
# From the estimator's name to the Trainer's.
TRAINER_NAMES = {n: _RENAMED.get(n, n.replace("calibration_", "calibration.")) for n in settings.NAMES}
