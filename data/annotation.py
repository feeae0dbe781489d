"""Stores in a model what the user says of its inputs and outputs, so that it is said once."""

import math
from dataclasses import replace

from .. import Error, Graph, with_metadata
from .explainer import Explainer
from .inputs.scaling import check_scaling, given_scaling
from .inputs.source import Wanted
from .interface import Interface
from .settings import Settings
from .shapes import picture_axes
from .words import some_of


def annotate(graph: Graph, settings: Settings) -> Graph:
    """The same graph, whose metadata has the settings for pictures, the sample rate, the labels and the layout."""
    interface = Interface.of(graph).example
    if settings.is_for_pictures:
        interface = _with_pictures(interface, settings)
    metadata = interface.metadata
    if rate := settings.sample_rate:
        metadata = replace(metadata, sample_rates={**metadata.sample_rates, **dict.fromkeys(_sounds(interface), rate)})
    if settings.labels is not None or settings.decode:
        explainer = Explainer(interface, settings)
        metadata = replace(metadata, labels={**metadata.labels, **explainer.labels})
    if settings.decode:
        metadata = replace(metadata, layouts=dict.fromkeys(interface.outputs, settings.decode))
    return graph if metadata is graph.metadata else with_metadata(graph, metadata)


def _with_pictures(interface: Interface, settings: Settings) -> Interface:
    metadata = interface.metadata
    pictures = {name: axes for name, info in interface.inputs.items() if (axes := picture_axes(info.shape))}
    if not pictures:
        raise Error(f"the options for pictures need an input with 1 or 3 channels, not {_in_words(interface)}")
    # Beside a colour picture, an input of one channel is a mask or a state.
    channels = max(axes["C"] for axes in pictures.values())
    for name in [name for name, axes in pictures.items() if axes["C"] == channels]:
        for field in ("bgr", "invert", "resize"):
            if (choice := getattr(settings, field)) is not None:
                metadata = replace(metadata, **{field: {**getattr(metadata, field), name: choice}})
        if scaling := given_scaling(settings, metadata.bgr.get(name, False)):
            check_scaling(scaling, Wanted(name, interface.inputs[name], interface, settings, ""), channels)
            metadata = replace(metadata, normalization={**metadata.normalization, name: (scaling.mean, scaling.std)})
    return replace(interface, metadata=metadata)


def _sounds(interface: Interface) -> list[str]:
    """The inputs that are one row of values."""
    names = [name for name, info in interface.inputs.items() if info.shape and max(info.shape) == math.prod(info.shape)]
    if not names:
        raise Error(f"--sample-rate needs an input that is one row of samples, not {_in_words(interface)}")
    return names


def _in_words(interface: Interface) -> str:
    return some_of(map(str, interface.inputs.values()))
