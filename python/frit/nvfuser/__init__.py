"""nvFuser's Python API, on top of `frit.graph` and `frit.runtime`.

`FusionDefinition` is built up in layers, each of which needs only those before it:

    operators           `fd.ops`: the strict builder, with a transcript and nvFuser's quirks
    listing             the transcript as `repr` prints it
    recording           inputs and outputs; what `replay` and `caches` make again from text
    definition          executing, explaining, capturing and validating
    copying             pickles and copies
    inspection          `fd.fusion` and `fd.fec`
    fusion_definition   ids, `repr`, segments, and descriptions of the last call
"""
