"""Text that looks like an error and is not. It hides its words from the other signatures."""

# ruff: noqa: E501  (a message is easier to find on one line)

from ninjafix.logs.signature import GAP, HARMLESS, signatures

NOISE = [
    *signatures(
        HARMLESS,
        "ERROR: pip's dependency resolver",
        "Error checking compiler version for <=[^:]{1,80}>: Command '<=.{1,60}?>' returned non-zero",
        r"error: <=nan|inf(?![a-z])|[-+]?\d{1,9}\.\d>",  # a measure, in training
        "Test Error:",
        "SKIPPED <=.{0,200}?>No module named",
        # Source code, as echoed under a warning or in a traceback.
        r"<=[(<]'[\w\[\]%]{0,30}>error:",
        r"<=,'[\w\[\]%]{0,30}(?=e)>error:",
        r"<=[A-Za-z]{0,20}>error: %<=[sd]>",
        "as error:",
        "raise RuntimeError(<=f?'>Ninja is required",
        # Warnings from TensorFlow and torchvision, about parts that they can do without.
        "dlerror: <=[^:]{1,80}>: cannot open shared object file",
        "Failed to load image Python extension: <=(?!\\{).{0,300}?"
        "(?:cannotopensharedobjectfile|undefinedsymbol|WinError127|oneofitsdependencies)>",
        r"<=[(,]'[\w.]{0,60}?>not compiled with <=GPU|CUDA(?!enabled)>",  # source code again
        # DeepSpeed links test programs to learn which optional libraries there are.
        f"cannot find -l<=(?:aio|cufile)>{GAP}ld returned 1 exit status",
        "LNK1181: cannot open input file '<=(?:aio|cufile)>.lib",
    )
]
