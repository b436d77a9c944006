import os
import subprocess
import sys

STEPS = """
import torch
from espnet_ext.nets.avhubert.resnet import AVHubertResNet
frontend = AVHubertResNet(12, 1, "small", stem_channels=4, stem_stride=2, channels=[6, 8])
for frames in range(20, 60):
    frontend(torch.randn(1, frames, 1, 12, 12), torch.tensor([frames]))[0].sum().backward()
"""


def test_a_narrow_av_hubert_frontend_trains_on_a_cpu_without_avx512():
    """In a process of its own, since the fault is a corrupt heap."""
    done = subprocess.run([sys.executable, "-c", STEPS], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert done.returncode == 0
