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

HELP = {
    "min_freq": "Features whose absolute values add up to less than this get no weight.",
    "all_possible_states": "Give each attribute a weight for every label, seen with it or not.",
    "all_possible_transitions": "Give every transition a weight, seen or not.",
    "c1": "The L1 penalty: this times the sum of the absolute weights.",
    "c2": "The L2 penalty: this times the sum of the squared weights.",
    "max_iterations": "The most iterations, or passes over the data.",
    "num_memories": "How many past steps approximate the Hessian.",
    "epsilon": "Stop at this relative size of the gradient (lbfgs), or at this mean loss (ap, pa, arow).",
    "period": "The number of iterations over which `delta` is measured.",
    "delta": "Stop when the loss has fallen by less than this share in `period` iterations.",
    "linesearch": "The line search: MoreThuente, Backtracking or StrongBacktracking.",
    "max_linesearch": "The most trials in one line search.",
    "calibration_eta": "The first learning rate that calibration tries.",
    "calibration_rate": "The factor between the learning rates that calibration tries.",
    "calibration_samples": "The number of sequences in a calibration trial.",
    "calibration_candidates": "The number of useful learning rates to collect in each direction.",
    "calibration_max_trials": "The most calibration trials.",
    "pa_type": "The update: 0 has no slack, 1 is PA-I, and 2 is PA-II.",
    "c": "How aggressive the updates of PA-I and PA-II may be.",
    "error_sensitive": "Ask for a margin that grows with the number of wrong labels.",
    "averaging": "Return the mean of the weights over all updates.",
    "variance": "The variance that each weight starts with.",
    "gamma": "How strongly an update is held back; larger values give smaller steps.",
}
