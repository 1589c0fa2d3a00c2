"""Picks accelerators at run time, and runs a detector on images of two sizes.

python detect.py docs/examples/detector.tflite [ACCELERATOR...]
"""

import sys

import numpy as np
import tenon

session = tenon.Model(sys.argv[1]).compile(accelerators=sys.argv[2:]).create_session()
for height, width in (240, 320), (1088, 1920):
    outputs = session.run({"image": np.full((1, height, width, 3), 0.5, np.float32)})
    for name, array in outputs.items():
        print(name, array.shape)
