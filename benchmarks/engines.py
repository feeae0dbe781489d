"""This project and its peers, each as a function that loads a model and returns a function that runs it."""

import sys


def ours(path, shapes, threads, bfloat16=False):
    import armnn

    return armnn.compile(armnn.load(path, shapes), ["CpuAcc", "CpuRef"], threads, bf16_turbo_mode=bfloat16).run


def ours_in_bfloat16(path, shapes, threads):
    return ours(path, shapes, threads, bfloat16=True)


def litert(path, shapes, threads):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads)
    for entry in interpreter.get_input_details():
        interpreter.resize_tensor_input(entry["index"], shapes[entry["name"]])
    interpreter.allocate_tensors()
    arguments, results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(arrays):
        for entry in arguments:
            interpreter.set_tensor(entry["index"], arrays[entry["name"]])
        interpreter.invoke()
        return {entry["name"]: interpreter.get_tensor(entry["index"]) for entry in results}

    return run


def onnx_runtime(path, shapes, threads):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    return lambda arrays: session.run(None, arrays)


def openvino(path, shapes, threads):
    sys.modules["openvino_telemetry"] = None  # Else importing it reports home.
    from openvino import Core

    model = Core().read_model(path)
    model.reshape({name: list(shape) for name, shape in shapes.items()})
    # Unless told, it computes float32 models in bfloat16 on a CPU that has it.
    return Core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"})


PEERS = {".tflite": (litert, openvino), ".onnx": (onnx_runtime, openvino)}
