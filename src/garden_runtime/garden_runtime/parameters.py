"""Declares ROS parameters with a description and a range."""

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from garden_core.errors import InputError


def declare_read_only_parameter[T: (bool, int, float, str)](
    node: Node, name: str, default: T, description: str, value_range: tuple[T, T] | None = None
) -> T:
    """Declare a parameter that is read once, at start, and return its value."""
    descriptor = ParameterDescriptor(description=description, read_only=True)
    if value_range is not None:
        low, high = map(type(default), value_range)
        if isinstance(default, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    override = node._parameter_overrides.get(name)  # rclpy has no public accessor
    if isinstance(default, float) and override and override.type_ == Parameter.Type.INTEGER:
        node._parameter_overrides[name] = Parameter(name, value=float(override.value))
    try:
        return node.declare_parameter(name, default, descriptor).value
    except ParameterException as error:
        raise InputError(f"{node.get_name()} node: {error}") from None
