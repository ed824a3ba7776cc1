import pytest

from ninjafix.machine.releases import known_releases
from ninjafix.model.errors import PolicyError
from ninjafix.model.gpus import CAPABILITIES, normalise_gpus
from ninjafix.model.policy import Policy

SPELLINGS = {
    (80,): "A100 40|A100 80|a100_80|A100-40|A100 SXM4 80|A100 80 GB|2xA100|2 A100|A100x2|A100 x 2"
    "|4×A100|A100*8|A100:2|gpu:a100:4|gres/gpu:a100|8x A100 40|sm_80|80"
    "|A100 8|A100-4|A100 80 x2|A30 24|8.0+PTX",
    (90,): "8 x H100|H100 80|H100 NVL 94|H 20|H200 141|9.0a|H100NVL",
    (87,): "Jetson Orin Nano Super",
    (86, 89): "RTX 3090 RTX 4090",
    (70,): "V100 32|v100-16",
    (61,): "1080ti|1080 Ti|GTX 1070|GT 1030",
    (52,): "980ti|Titan X",
    (62,): "TX2|Jetson TX2|2x TX2",
    (86,): "2x3090|RTX 3090 24|RTX 3090 x2|A 40|RTX 3060 Mobile|RTX A500|A4500|A2000 8",
    (89,): "4080S|6000 Ada|RTX 4000 SFF Ada Generation|L40S:1",
    (120,): "RTX 6000 Pro|RTX PRO 6000|6000 Pro Blackwell|12.0",
    (121,): "NVIDIA GB10|12.1",
    (100,): "8 GB200|8xB200",
    (75, 80): "T4 80|75 80|T4 A100 40|2xT4 4xA100|gpu:t4:1,gpu:a100:2",
    (130,): "sm_130",
    (124,): "sm_124",
    (140,): "14.0",
}


@pytest.mark.parametrize(
    ("typed", "capabilities"),
    [(typed, found) for found, listed in SPELLINGS.items() for typed in listed.split("|")],
)
def test_spellings(typed, capabilities):
    stored = normalise_gpus(typed)
    assert tuple(gpu.capability for gpu in Policy(gpu=stored).gpus) == capabilities
    assert normalise_gpus(",".join(stored)) == stored  # as in a printed command


def test_amd_models_take_a_count():
    assert normalise_gpus("8xMI300X, gpu:mi250x:4") == ("gfx942", "gfx90a")


@pytest.mark.parametrize("typed", ["12.4", "11.8", "10.2", "13.0", "124", "40", "sm_40", "T4 12.8"])
def test_a_number_that_is_no_capability_is_refused(typed):
    with pytest.raises(PolicyError, match="no GPU has compute capability"):
        normalise_gpus(typed)


@pytest.mark.parametrize("typed", ["", " , ", "2x", "gpu:4", "A100 Voodoo"])
def test_a_list_that_names_no_gpu_is_refused(typed):
    with pytest.raises(PolicyError):
        normalise_gpus(typed)


def test_stored_numbers_that_are_now_refused_still_open():
    policy = Policy.from_json({"gpu": ["A100", "4.0", "12.4"]})
    assert [gpu.capability for gpu in policy.gpus] == [80, 40, 124]


def test_the_capabilities_are_those_of_the_toolkits():
    assert {
        int(name.rstrip("af")) for each in known_releases() for name in each.targets
    } == CAPABILITIES
