"""PyTorch is an optional extra."""


def require_torch() -> None:
    try:
        import torch  # noqa: F401
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ModuleNotFoundError(
            "crfcore.nn and the BiLSTM models need PyTorch: pip install torch", name="torch"
        ) from None
