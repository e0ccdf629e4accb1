"""Mixes real and generated layers into batches of labelled scenes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from garden_core.arrays import UInt8Array
from garden_perception.segmentation.training.canopies import sample_log_uniform
from garden_sim_ros.render.ground import generate_smooth_noise

CHANNELS = torch.arange(3).view(1, 3, 1, 1)


@dataclass
class SceneGenerator:
    """Generates training batches from pools of images. A fourth channel is the mask."""

    photos: list[UInt8Array]
    soil_photos: list[UInt8Array]
    grounds: list[UInt8Array]
    litter: list[UInt8Array]
    canopies: list[UInt8Array]
    side: int

    def generate_batch(self, size: int, seed: int) -> UInt8Array:
        """Return [scene, channel, row, column]. The fourth channel is the plant fraction."""
        self.rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        original_count, augmented_count = 4 * size // 15, max(2 * size // 15, 1)
        parts = (
            self._sample_original_photos(original_count),
            self._add_plants(*self._sample_augmented_photos(augmented_count), bare_probability=0.6),
            self._add_plants(
                *self._sample_backgrounds(size - original_count - augmented_count),
                bare_probability=0.2,
            ),
        )
        scenes, masks = (torch.cat(part) for part in zip(*parts, strict=True))
        strength = self._sample_uniform(size, 0.3, 1)
        strength[:original_count] *= 0.3
        labelled = torch.cat([self._apply_camera_effects(scenes, strength), masks], dim=1)
        return (255 * labelled + 0.5).byte().numpy()

    def _sample_original_photos(self, size: int) -> tuple[Tensor, Tensor]:
        photo, mask = self._sample_crops(self.photos, size, 0.85, 1.25).split(3, dim=1)
        recoloured = mask * _compute_leaf_mask(photo) * self._sample_bernoulli(size, 0.15)
        return torch.lerp(photo, self._redden_leaves(photo), recoloured), mask

    def _sample_augmented_photos(self, size: int) -> tuple[Tensor, Tensor]:
        """Real photos at other scales, with the soil and the leaves in other colours."""
        photo, mask = self._sample_crops(self.photos, size, 0.6, 2.5).split(3, dim=1)
        leaf = _compute_leaf_mask(photo) * (_apply_box_blur(mask, 5) > 0.02)
        grey = photo.mean(dim=1, keepdim=True)
        soil = grey + (photo - grey) * self._sample_uniform(size, 0.1, 1.2)
        soil = _rotate_hue(soil, self._sample_uniform(size, -0.1, 0.45)) * self._sample_uniform(
            size, 0.5, 1.3
        )
        # The data set's masks include some soil, so augmented photos use a tighter mask.
        mask = (3 * _apply_box_blur(leaf, 3) - 1).clamp(0, 1)
        return torch.lerp(self._augment_soil(soil), self._recolour_leaves(photo), leaf), mask

    def _sample_backgrounds(self, size: int) -> tuple[Tensor, Tensor]:
        real = size // 2
        grounds = (
            self._sample_crops(self.grounds, size - real, 0.7, 2),
            self._recolour_soil(self._sample_crops(self.soil_photos, real, 0.4, 4)),
        )
        ground = self._augment_soil(torch.cat(grounds))
        return self._add_litter(ground), torch.zeros_like(ground[:, :1])

    def _add_litter(self, ground: Tensor) -> Tensor:
        """Composite generated fallen leaves, or real leaves in the colours of dry ones."""
        size = len(ground)
        photo, outline = self._sample_leaf_cutouts(size, 1, 6)
        value = photo.amax(1, keepdim=True) * self._sample_uniform(size, 0.8, 1.4)
        chroma = value * self._sample_uniform(size, 0.05, 0.4)
        dry_leaves = _hue_to_rgb(value, chroma, self._sample_uniform(size, 22, 42))
        real = torch.cat([dry_leaves * outline, outline], dim=1)
        generated = self._sample_crops(self.litter, size, 0.6, 2, crumple=0.6)
        for layer, probability in (real, 0.12), (generated, 0.4):
            colour, opacity = (layer * self._sample_bernoulli(size, probability)).split(3, dim=1)
            ground = self._composite_layer(ground, colour, opacity)
        return ground

    def _sample_leaf_cutouts(self, size: int, low: float, high: float) -> tuple[Tensor, Tensor]:
        """Return crops of real photos with a zoom between `low` and `high`, and tight masks."""
        photo, outline = self._sample_crops(self.photos, size, low, high, crumple=2).split(3, dim=1)
        return photo, (3 * _apply_box_blur(_compute_leaf_mask(photo) * outline, 3) - 1).clamp(0, 1)

    def _composite_layer(self, scene: Tensor, colour: Tensor, opacity: Tensor) -> Tensor:
        """Draw the premultiplied `colour` and its shadow over `scene`."""
        size = len(scene)
        offset = torch.randint(-14, 15, (2,)).tolist()
        shadow = _apply_box_blur(opacity.roll(offset, (2, 3)), 5)
        shadow = shadow * self._sample_uniform(size, 0, 0.75)
        # Light that has passed through leaves is greenish.
        shadow = shadow * (1 - self._sample_uniform(size, 0, 0.15) * (CHANNELS == 1))
        return scene * (1 - shadow) * (1 - opacity) + colour

    def _recolour_soil(self, photo: Tensor) -> Tensor:
        """Darken and tint photos of pale soil, and add wet patches."""
        size = len(photo)
        value = self._sample_uniform(size, 0.35, 1.1)
        chroma = value * self._sample_uniform(size, 0, 0.45)
        tint = _hue_to_rgb(value, chroma, self._sample_uniform(size, 0, 55))
        wet = torch.sigmoid(5 * (self._sample_noise(size, 1, 6) - 0.5))
        wet = wet * self._sample_uniform(size, 0, 0.65) * self._sample_bernoulli(size, 0.6)
        return photo ** self._sample_uniform(size, 0.8, 1.8) * tint * (1 - wet)

    def _augment_soil(self, soil: Tensor) -> Tensor:
        """Add contrast, a colour cast in shadows, and moss texture without sharp outlines."""
        size = len(soil)
        grey = soil.mean(dim=1, keepdim=True).clamp(min=1e-3)
        relief = (grey / grey.mean((2, 3), True)).clamp(max=1.6)
        soil = soil * relief ** (
            self._sample_uniform(size, 0, 1.3) * self._sample_bernoulli(size, 0.6)
        )
        cast = 0.18 * torch.randn(size, 3, 1, 1) * (1 - relief).clamp(min=0)
        speckle = self._sample_noise(size, 1, self.side // 2)
        patches = (
            self._sample_noise(size, 1, 5)
            + 1.5 * (1 - relief)
            + self._sample_uniform(size, -0.5, 1)
        )
        moss = (patches + 0.7 * speckle).clamp(0, 1.5) * self._sample_bernoulli(size, 0.4)
        moss = moss * self._sample_uniform(size, 0.1, 1)
        tint = torch.tensor([-0.26, -0.1, -0.55]).view(1, 3, 1, 1) * self._sample_uniform(
            size, 0.6, 1.2
        )
        return soil * (cast + moss * (tint + 0.15 * speckle)).exp()

    def _add_plants(
        self, scene: Tensor, mask: Tensor, bare_probability: float
    ) -> tuple[Tensor, Tensor]:
        """Composite synthetic plants, real leaf cut-outs, or both."""
        size = len(scene)
        photo, cut = self._sample_leaf_cutouts(size, 0.45, 5)
        real = self._recolour_leaves(photo) * cut, cut
        generated = self._sample_crops(self.canopies, size, 0.6, 2, crumple=0.6).split(3, dim=1)
        planted = 1 - self._sample_bernoulli(size, bare_probability)
        choice = self._sample_uniform(size, 0, 1)
        for (colour, opacity), selected in (generated, choice < 0.7), (real, choice > 0.55):
            colour, opacity = colour * planted * selected, opacity * planted * selected
            scene = self._composite_layer(scene, colour, opacity)
            mask = mask + opacity * (1 - mask)
        return scene, mask

    def _recolour_leaves(self, photo: Tensor) -> Tensor:
        size = len(photo)
        grey = photo.mean(dim=1, keepdim=True)
        green = grey + (photo - grey) * self._sample_uniform(size, 1.1, 2.4)
        green = _rotate_hue(green, self._sample_uniform(size, -0.25, 0.75)) * self._sample_uniform(
            size, 0.75, 1.7
        )
        return torch.lerp(
            green, self._redden_leaves(photo), self._sample_bernoulli(size, 0.45)
        ).clamp(0, 1)

    def _redden_leaves(self, photo: Tensor) -> Tensor:
        """Leaves from violet to bronze: either every hue turned, or one mottled hue."""
        size = len(photo)
        hue = self._sample_uniform(size, 285, 400)
        mottling = self._sample_noise(size, 1, self.side // 14) * self._sample_uniform(size, 0, 22)
        high, low = photo.amax(1, keepdim=True), photo.amin(1, keepdim=True)
        depth = ((high - low) * self._sample_uniform(size, 0.9, 2)).clamp(0.22 * high, high)
        dyed = _hue_to_rgb(high, depth, hue + mottling)
        turned = _rotate_hue(photo, (hue - 96).deg2rad())
        return torch.lerp(dyed, turned, self._sample_bernoulli(size, 0.25)) * self._sample_uniform(
            size, 0.3, 1.1
        )

    def _apply_camera_effects(self, scene: Tensor, strength: Tensor) -> Tensor:
        """Shadows, exposure, white balance, focus, colour smear, noise and compression."""
        size = len(scene)

        def sample_gain(spread: float, channels: int = 1) -> Tensor:
            return (spread * strength * scene.new_empty(size, channels, 1, 1).normal_()).exp()

        edge = self._sample_uniform(size, 1, 5) ** 2
        shade = torch.sigmoid(
            edge * (self._sample_noise(size, 1, 3) - 0.3)
        ) * self._sample_bernoulli(size, 0.35)
        skylight = 1 - 0.035 * CHANNELS**2
        scene = scene * (1 - shade * skylight * strength * self._sample_uniform(size, 0.3, 0.85))
        scene = (scene * sample_gain(0.35) * sample_gain(0.08, 3)).clamp(1e-4, 1) ** sample_gain(
            0.22
        )
        grey = scene.mean(dim=1, keepdim=True)
        colour = torch.lerp(
            scene - grey, _apply_box_blur(scene - grey, 3), self._sample_bernoulli(size, 0.6)
        )
        scene = grey + colour * sample_gain(0.2) * (1 + 0.1 * strength)
        softness = self._sample_uniform(size, -1, 1) * strength
        scene = torch.lerp(scene, _apply_box_blur(scene, 3), softness)
        scene = torch.lerp(
            scene, _apply_box_blur(scene, 5), self._sample_bernoulli(size, 0.12) * strength
        )
        noise = torch.randn_like(scene) + self._sample_noise(size, 3, self.side // 3)
        scene = (scene + noise * 0.025 * strength * self._sample_uniform(size, 0, 1) ** 2).clamp(
            0, 1
        )
        for image in (scene[index] for index in range(size) if self.rng.random() < 0.6):
            rgb = (255 * image.permute(1, 2, 0)).byte().contiguous().numpy()
            _, jpeg = cv2.imencode(
                ".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(self.rng.integers(60, 98))]
            )
            image[:] = torch.tensor(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)).permute(2, 0, 1) / 255
        return scene

    def _sample_crops(
        self, pool: list[UInt8Array], size: int, low: float, high: float, crumple: float = 0
    ) -> Tensor:
        """Return randomly rotated and mirrored crops, with a zoom between `low` and `high`."""
        rng, crops = self.rng, []
        offsets = np.indices((self.side, self.side), np.float32).transpose(2, 1, 0) - self.side / 2
        for index in rng.integers(len(pool), size=size):
            image, zoom = pool[index], sample_log_uniform(rng, low, high)
            transform = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1 / zoom)
            transform[:, 0] *= rng.choice((-1, 1))
            transform[:, 2] = (
                _sample_crop_centre(image, rng) + rng.uniform(-0.3, 0.3, 2) * self.side / zoom
            )
            coordinates = cv2.transform(offsets, transform)
            if frill := 2 * crumple * rng.random() ** 4 / zoom:
                frills = cv2.merge(
                    [generate_smooth_noise((self.side, self.side), 8, rng) for _ in "xy"]
                )
                coordinates = cv2.scaleAdd(frills, frill, coordinates)
            x, y = cv2.split(coordinates)
            crops.append(cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).contiguous() / 255

    def _sample_noise(self, size: int, channels: int, blobs: int) -> Tensor:
        coarse = torch.randn(size, channels, blobs, blobs)
        return functional.interpolate(coarse, self.side, mode="bilinear")

    def _sample_uniform(self, size: int, low: float, high: float) -> Tensor:
        return torch.empty(size, 1, 1, 1).uniform_(low, high)

    def _sample_bernoulli(self, size: int, probability: float) -> Tensor:
        return (self._sample_uniform(size, 0, 1) < probability).float()


def _sample_crop_centre(image: UInt8Array, rng: np.random.Generator) -> np.ndarray:
    """Sample (x, y), biased towards plant pixels, because a seedling's photo is mostly soil."""
    candidates = rng.integers(image.shape[1::-1], size=(300, 2))
    if image.shape[-1] < 4 or rng.random() < 0.3:
        return candidates[0]
    return candidates[image[candidates[:, 1], candidates[:, 0], 3].argmax()]


def _compute_leaf_mask(photo: Tensor) -> Tensor:
    """Return a soft greenness mask that separates soy leaves from the soil in their labels."""
    red, green, blue = photo.split(1, dim=1)
    return (((green - red) / (red + green + blue + 0.3) + 0.008) * 45).clamp(0, 1)


def _hue_to_rgb(value: Tensor, chroma: Tensor, hue_degrees: Tensor) -> Tensor:
    sector = (5 - 2 * CHANNELS + hue_degrees / 60) % 6
    return value - chroma * torch.minimum(sector, 4 - sector).clamp(0, 1)


def _rotate_hue(photo: Tensor, radians: Tensor) -> Tensor:
    grey = photo.mean(dim=1, keepdim=True)
    sideways = (photo.roll(1, dims=1) - photo.roll(-1, dims=1)) / math.sqrt(3)
    return grey + (photo - grey) * radians.cos() + sideways * radians.sin()


def _apply_box_blur(image: Tensor, width: int) -> Tensor:
    planes = [cv2.blur(plane, (width, width)) for plane in image.flatten(0, 1).numpy()]
    return torch.from_numpy(np.stack(planes)).view(image.shape)
