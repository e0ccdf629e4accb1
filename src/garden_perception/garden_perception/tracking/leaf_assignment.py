"""Assigns leaves to plants by position, history, appearance and continuity.

Leaf cells are pooled into square blocks. Each block has a probability for each plant and for
"no crop", which mean-field iteration infers together with each plant's appearance.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import softmax

from garden_core.arrays import FloatArray, IntArray
from garden_perception.tracking.grid import GridObservation

MIN_BLOCK_CM = 2
# Blocks are enlarged until the block count times the plant count is below this.
MAX_PROBABILITY_COUNT = 2e6
MIN_LEAF_FRACTION = 0.01
EMBEDDING_COMPONENTS = 16
# The minimum SD of brightness, two colour ratios and texture.
MIN_COLOUR_SD = np.array([0.15, 0.025, 0.03, 0.02])
# The prior density of vegetation that is no crop. A plant's density at its centre is about 1.
WEED_DENSITY = 2e-4
# The weights of the appearance log likelihood, and of agreement with adjacent blocks.
APPEARANCE_WEIGHT, SMOOTHING_WEIGHT = 6.0, 1.0
# Prior weights in cm² of leaf: of a plant's earlier appearance, and of its species' appearance.
HISTORY_CM2, SPECIES_CM2 = 150.0, 150.0
MEAN_FIELD_ITERATIONS = 6
# Seedlings are too small to show their appearance. It has half its weight at this area per plant.
HALF_WEIGHT_AREA_CM2 = 20.0


class LeafBlocks:
    """The blocks of one photo that contain leaves.

    Attributes:
        size_cm: The side of a block.
        position: [block, (x, y)] in cm.
        area: Each block's leaf area in cm².
        features: [block, feature]: colour and texture, then the pretrained embedding, if any.
    """

    def __init__(self, cells: GridObservation, plant_count: int) -> None:
        self._cell_shape = cells.plant.shape
        self.size_cm = max(
            MIN_BLOCK_CM,
            math.ceil(math.sqrt(cells.plant.size * plant_count / MAX_PROBABILITY_COUNT)),
        )
        leaf = cells.plant * cells.valid_mask
        y, x = self._cell_index = np.nonzero(leaf > MIN_LEAF_FRACTION)
        columns = self._cell_shape[1] // self.size_cm + 2
        keys, self._block_index = np.unique(
            y // self.size_cm * columns + x // self.size_cm, return_inverse=True
        )
        self._pooling = sparse.csr_array(
            (leaf[y, x], (self._block_index, np.arange(len(x)))), (len(keys), len(x))
        )
        self.area = self._pooling.sum(axis=1)
        self.position = self._average_cells(np.column_stack([x, y]) + 0.5)
        self.features = self._average_cells(cells.leaf_features[y, x])
        if cells.embedding is not None:
            embedding = _sample_embedding(cells.embedding, self.position / leaf.shape[::-1])
            self.features = np.hstack([self.features, embedding])
        self.adjacency = self._build_adjacency(keys, columns)

    def to_cell_image(self, values: np.ndarray, background: float) -> np.ndarray:
        """Return [y, x] with each block's value in its leaf cells."""
        image = np.full(self._cell_shape, background, values.dtype)
        image[self._cell_index] = values[self._block_index]
        return image

    def _average_cells(self, values: np.ndarray) -> FloatArray:
        return self._pooling @ values / self.area[:, None]

    def _build_adjacency(self, keys: IntArray, columns: int) -> sparse.csr_array:
        """Return the weights between 8-connected blocks, which fall with colour difference."""
        neighbour_keys = keys[:, None] + np.array([1, columns - 1, columns, columns + 1])
        first, direction = np.nonzero(np.isin(neighbour_keys, keys))
        second = np.searchsorted(keys, neighbour_keys[first, direction])
        colour = self.features[:, : len(MIN_COLOUR_SD)] / (2 * MIN_COLOUR_SD)
        weight = 1 / (1 + ((colour[first] - colour[second]) ** 2).sum(axis=1))
        upper = sparse.csr_array((weight, (first, second)), (len(keys), len(keys)))
        return upper + upper.T


class LeafClassifier:
    """Linear discriminant analysis of one photo's blocks, with a class for each plant.

    Args:
        blocks: The photo's blocks.
        species: Each plant's species index.
        history: [plant, feature]: each plant's earlier mean features; NaN if it has none.
    """

    def __init__(self, blocks: LeafBlocks, species: IntArray, history: FloatArray) -> None:
        self._blocks = blocks
        self._same_species = (species[:, None] == species).astype(float)
        self._history = history
        self._projection = _compute_projection(blocks.features)
        self._features = blocks.features @ self._projection

    def fit_means(self, weight: FloatArray) -> FloatArray:
        """Return [plant, feature], given `weight[block, plant]` in cm²."""
        area = weight.sum(axis=0)[:, None] + 1e-9
        sums = weight.T @ self._blocks.features
        history_area = HISTORY_CM2 * ~np.isnan(self._history[:, :1])
        history = np.nan_to_num(self._history)
        # A change that all plants share is one of lighting or age.
        comparable = np.minimum(area, history_area) + 1e-12
        history = history + (comparable * (sums / area - history)).sum(axis=0) / comparable.sum()
        sums, area = sums + history_area * history, area + history_area
        species_mean = self._same_species @ sums / (self._same_species @ area)
        species_area = np.minimum(SPECIES_CM2, self._same_species @ area)
        return (sums + species_area * species_mean) / (area + species_area)

    def compute_log_likelihood(self, weight: FloatArray) -> FloatArray:
        """Return [block, plant], up to a constant for each block."""
        features = self._features
        means = self.fit_means(weight) @ self._projection
        cross = features.T @ weight @ means
        scatter = (
            (features.T * weight.sum(axis=1)) @ features
            + (means.T * weight.sum(axis=0)) @ means
            - cross
            - cross.T
        )
        count = features.shape[1]
        covariance = scatter / (weight.sum() + 1e-9) + np.eye(count)
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))
        features, means = features @ whitening, means @ whitening
        distance = (features**2).sum(axis=1)[:, None] - 2 * features @ means.T
        distance += (means**2).sum(axis=1)
        # The heavy tail limits the effect of leaves that resemble no plant.
        log_likelihood = -APPEARANCE_WEIGHT * np.log1p(distance / math.sqrt(count))
        mean_area = self._blocks.area.sum() / len(means)
        return log_likelihood * mean_area / (mean_area + HALF_WEIGHT_AREA_CM2)


def assign_leaves(
    blocks: LeafBlocks, classifier: LeafClassifier, density: FloatArray
) -> FloatArray:
    """Return [block, plant]: the probability that the plant is the one visible in the block.

    `density[block, plant]` is the prior. A row's remainder is vegetation that is no crop.
    """
    log_prior = np.log(np.column_stack([density + 1e-30, np.full(len(density), WEED_DENSITY)]))
    probability = softmax(log_prior, axis=1)
    for iteration in range(MEAN_FIELD_ITERATIONS):
        if iteration % 3 == 0:
            weight = compute_training_weight(blocks, probability[:, :-1], density)
            appearance = classifier.compute_log_likelihood(weight)
            # Appearance chooses among crops. A block's best plausible match scores as "no crop".
            plausibility = np.minimum(log_prior[:, :-1] - log_prior.max(axis=1)[:, None] + 4, 0)
            appearance -= (appearance + plausibility).max(axis=1, keepdims=True)
            unary = log_prior + np.pad(np.minimum(appearance, 2), ((0, 0), (0, 1)))
        probability = softmax(unary + SMOOTHING_WEIGHT * (blocks.adjacency @ probability), axis=1)
    return probability[:, :-1]


def compute_training_weight(
    blocks: LeafBlocks, probability: FloatArray, density: FloatArray
) -> FloatArray:
    """Return the leaf area that is confidently each plant's, and near it."""
    return blocks.area[:, None] * probability**2 * np.minimum(2 * density, 1)


def _sample_embedding(embedding: np.ndarray, fractions: FloatArray) -> np.ndarray:
    """Interpolate `embedding[y, x, channel]` at (x, y) fractions of the bed's size."""
    size = np.array(embedding.shape[1::-1])
    position = np.clip(fractions * size - 0.5, 0, size - 1).astype(np.float32)
    (left, low), (right, high) = position.astype(int).T, np.ceil(position).astype(int).T
    across, along = (position % 1).T[..., None]
    lower = (1 - across) * embedding[low, left] + across * embedding[low, right]
    upper = (1 - across) * embedding[high, left] + across * embedding[high, right]
    return (1 - along) * lower + along * upper


def _compute_projection(features: FloatArray) -> FloatArray:
    """Return a matrix to colour features and principal components, in units of minimum SD."""
    embedding = features[:, len(MIN_COLOUR_SD) :]
    if not embedding.shape[1] or len(embedding) <= EMBEDDING_COMPONENTS:
        return np.eye(features.shape[1], len(MIN_COLOUR_SD)) / MIN_COLOUR_SD
    variances, axes = np.linalg.eigh(np.cov(embedding.T))
    min_sd = math.sqrt(variances[-EMBEDDING_COMPONENTS:].mean()) / 3 + 1e-6
    return block_diag(np.diag(1 / MIN_COLOUR_SD), axes[:, -EMBEDDING_COMPONENTS:] / min_sd)
