"""PPO-Clip with generalised advantage estimation, on whole seasons."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from garden_policy.training.networks import ActorCritic
from garden_policy.training.settings import TrainingConfig

MAX_GRADIENT_NORM = 0.5
MAX_IMPORTANCE_WEIGHT = 2.0


@dataclass
class RolloutBatch:
    """Tensors of `[day, row, ...]`. Each row starts at index 0 with a zero recurrent state."""

    observation: Tensor
    privileged_features: Tensor
    dose_level: Tensor
    cut: Tensor
    can_water: Tensor
    can_cut: Tensor
    log_prob: Tensor
    reward: Tensor
    # False on padding and on a row's last day, whose value is used only for bootstrapping.
    valid: Tensor

    @classmethod
    def from_rollouts(cls, parts: list[dict[str, np.ndarray]], device: torch.device) -> Self:
        def concatenate_field(name: str) -> Tensor:
            return torch.cat([torch.tensor(part[name], device=device) for part in parts], dim=1)

        return cls(*(concatenate_field(field.name) for field in fields(cls)))

    def select_rows(self, index: Tensor) -> Self:
        return type(self)(*(tensor.index_select(1, index) for tensor in vars(self).values()))


def compute_log_prob_and_entropy(
    logits: Tensor, dose_level: Tensor, cut: Tensor, can_water: Tensor, can_cut: Tensor
) -> tuple[Tensor, Tensor]:
    """Return both for each row's joint action. Masked actions contribute zero."""
    levels, cut_logit = logits[..., :-1].log_softmax(-1), logits[..., -1]
    dose_log_prob = levels.gather(-1, dose_level.long().unsqueeze(-1)).squeeze(-1)
    cut_log_prob = logsigmoid(cut_logit)
    no_cut_log_prob = cut_log_prob - cut_logit
    log_prob = dose_log_prob * can_water + torch.where(cut, cut_log_prob, no_cut_log_prob) * can_cut
    dose_entropy = -(levels.exp() * levels).sum(-1)
    cut_entropy = -no_cut_log_prob - cut_log_prob.exp() * cut_logit
    return log_prob.sum(-1), (dose_entropy * can_water + cut_entropy * can_cut).sum(-1)


def compute_gae(reward: Tensor, value: Tensor, valid: Tensor, config: TrainingConfig) -> Tensor:
    td_error = (reward + config.gamma * value.roll(-1, 0) - value) * valid
    days = torch.arange(len(reward), device=reward.device)
    day_offset = (days - days[:, None]).clamp(min=0)
    return ((config.gamma * config.gae_lambda) ** day_offset).triu() @ td_error


class PPOLearner:
    def __init__(self, network: ActorCritic, config: TrainingConfig) -> None:
        self.network = network
        self.config = config
        self.optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    def update_network(
        self, rollouts: RolloutBatch, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Run one PPO update and return its metrics. `progress` runs from 0 to 1 over training."""
        config = self.config
        remaining = 1 - progress if config.anneal else 1
        self.optimizer.param_groups[0]["lr"] = config.learning_rate * remaining

        with torch.no_grad():
            old_log_prob, _, old_value = self._evaluate_actions(rollouts)
            advantage = compute_gae(rollouts.reward, old_value, rollouts.valid, config)
            target = advantage + old_value
            valid_advantage = advantage[rollouts.valid]
            explained_variance = 1 - valid_advantage.var() / target[rollouts.valid].var()
            advantage = (advantage - valid_advantage.mean()) / (valid_advantage.std() + 1e-8)
            # With `overlap` the rollouts came from the previous weights: importance-weight them.
            advantage *= (old_log_prob - rollouts.log_prob).exp().clamp(max=MAX_IMPORTANCE_WEIGHT)

        minibatch_metrics = []
        for _ in range(config.epochs):
            order = torch.as_tensor(rng.permutation(target.shape[1]), device=target.device)
            for row_indices in order.tensor_split(min(config.minibatches, len(order))):
                batch = rollouts.select_rows(row_indices)
                log_prob, entropy, value = self._evaluate_actions(batch)
                log_ratio = log_prob - old_log_prob[:, row_indices]
                ratio = log_ratio.exp()
                minibatch_advantage = advantage[:, row_indices]
                clipped = ratio.clamp(1 - config.clip_coef, 1 + config.clip_coef)
                policy_loss = -torch.minimum(
                    ratio * minibatch_advantage, clipped * minibatch_advantage
                )
                value_loss = (value - target[:, row_indices]).square()
                loss = policy_loss + config.vf_coef * value_loss
                loss = loss - config.ent_coef * remaining * entropy

                sample_weight = batch.valid / batch.valid.sum().clamp(min=1)
                self.optimizer.zero_grad()
                (loss * sample_weight).sum().backward()
                nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM, foreach=True)
                self.optimizer.step()
                with torch.no_grad():
                    terms = [value_loss, entropy, ratio - 1 - log_ratio, ratio != clipped]
                    minibatch_metrics.append((torch.stack(terms) * sample_weight).sum((1, 2)))

        means = torch.stack(minibatch_metrics).mean(0).tolist()
        metrics = dict(zip(("value_loss", "entropy", "kl", "clip_fraction"), means, strict=True))
        return metrics | {"explained_variance": explained_variance.item()}

    def _evaluate_actions(self, batch: RolloutBatch) -> tuple[Tensor, Tensor, Tensor]:
        observation = batch.observation.float()
        hidden = self.network(observation)
        log_prob, entropy = compute_log_prob_and_entropy(
            self.network.compute_logits(hidden),
            batch.dose_level,
            batch.cut,
            batch.can_water,
            batch.can_cut,
        )
        return (
            log_prob,
            entropy,
            self.network.compute_value(hidden, observation, batch.privileged_features.float()),
        )
