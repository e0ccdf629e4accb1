import numpy as np
import pytest
from builtin_interfaces.msg import Time
from garden_msgs.srv import MeasurePlot
from rclpy.node import Node
from sensor_msgs.msg import Image

from garden_perception.canopy_traits import measure_canopy_traits
from garden_perception.nodes.canopy_sensor_node import MEASURE_SERVICE, CanopySensorNode
from garden_runtime.conversions import to_image_message

LEAF_COLOUR, SOIL_COLOUR = (60, 130, 45), (115, 85, 60)


def make_plot_photo():
    """Return a photo of one round plant on soil, and its canopy cover."""
    is_plant = np.hypot(*np.mgrid[-120:120, -160:160]) < 70
    noise = np.random.default_rng(0).normal(0, 8, (*is_plant.shape, 1))
    photo = np.where(is_plant[..., None], LEAF_COLOUR, SOIL_COLOUR) + noise
    return photo.clip(0, 255).astype(np.uint8), is_plant.mean()


class RoverNode(Node):
    def __init__(self, **options):
        super().__init__("rover", **options)
        self.camera = self.create_publisher(Image, "rover/image_raw", 1)
        self.sensor = self.create_client(MeasurePlot, MEASURE_SERVICE)


def test_crop_fraction_measures_the_centre():
    photo, cover = make_plot_photo()
    assert measure_canopy_traits(photo, 0.7)["canopy_cover"] == pytest.approx(
        cover / 0.49, abs=0.04
    )


def test_sensor_measures_latest_frame_and_fails_without_one(container, wait_until):
    container.add_node(CanopySensorNode, {"max_age_s": 600.0})
    rover = container.add_node(RoverNode)
    wait_until(rover.sensor.service_is_ready)
    photo, cover = make_plot_photo()

    def measure_plot():
        return wait_until(rover.sensor.call_async(MeasurePlot.Request()).result)

    assert "no frame on rover/image_raw" in measure_plot().message
    wait_until(
        lambda: rover.camera.publish(to_image_message(photo, Time())) or measure_plot().success
    )
    response = measure_plot()
    assert dict(zip(response.traits, response.values, strict=True)) == pytest.approx(
        {"canopy_cover": cover, "greenness": LEAF_COLOUR[1] / sum(LEAF_COLOUR)}, abs=0.02
    )
