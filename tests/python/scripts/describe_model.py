"""Under Paddle: takes the call stacks, with their paths, out of a __model__ file.

describe_model.py FOLDER    prints the shapes of its parameters, as JSON
"""

import json
import sys
from pathlib import Path

from paddle.fluid.proto import framework_pb2

path = Path(sys.argv[1], "__model__")
program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
[block] = program.blocks
for op in block.ops:
    for attribute in [each for each in op.attrs if each.name == "op_callstack"]:
        op.attrs.remove(attribute)
path.write_bytes(program.SerializeToString())

parameters = [var for var in block.vars if var.persistable and var.type.HasField("lod_tensor")]
print(json.dumps({var.name: list(var.type.lod_tensor.tensor.dims) for var in parameters}))
