"""Models of transformers, unchanged, at their real widths and lengths, under tensor parallelism times FSDP2."""

import torch
import torch.distributed as dist
import transformers
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import dpverify as dv

LAYERS, LENGTH, VOCABULARY, MESH = 2, 8192, 32000, {"dp": 2, "tp": 2}
WIDTHS = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 32,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": LENGTH,
}
DECODER_PLAN = {
    "model.layers.*.self_attn.[qkv]_proj": ColwiseParallel(),
    "model.layers.*.self_attn.o_proj": RowwiseParallel(),
    "model.layers.*.mlp.gate_proj": ColwiseParallel(),
    "model.layers.*.mlp.up_proj": ColwiseParallel(),
    "model.layers.*.mlp.down_proj": RowwiseParallel(),
}
ENCODER_PLAN = {
    "bert.encoder.layer.*.attention.self.query": ColwiseParallel(),
    "bert.encoder.layer.*.attention.self.key": ColwiseParallel(),
    "bert.encoder.layer.*.attention.self.value": ColwiseParallel(),
    "bert.encoder.layer.*.attention.output.dense": RowwiseParallel(),
    "bert.encoder.layer.*.intermediate.dense": ColwiseParallel(),
    "bert.encoder.layer.*.output.dense": RowwiseParallel(),
}
TOKENS = dv.integers(2, LENGTH, low=0, high=VOCABULARY)


def decoder(family, **options):
    config = getattr(transformers, f"{family}Config")(**WIDTHS, num_key_value_heads=8, use_cache=False, **options)
    return {"model": dv.module(lambda: getattr(transformers, f"{family}ForCausalLM")(config)), "tokens": TOKENS}


def single(model, tokens):
    loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    return model


def sharded(model, tokens, mesh, plan=DECODER_PLAN):
    parallelize_module(model, mesh["tp"], plan)
    return single(fully_shard(model, mesh=mesh["dp"]), tokens.chunk(2)[mesh["dp"].get_local_rank()])


@dv.distributed(single, inputs=decoder("Mistral", sliding_window=4096), mesh=MESH)
def mistral(model, tokens, mesh):
    return sharded(model, tokens, mesh)


@dv.distributed(single, inputs=decoder("Qwen2"), mesh=MESH)
def qwen2(model, tokens, mesh):
    return sharded(model, tokens, mesh)


@dv.distributed(single, inputs=decoder("Qwen3"), mesh=MESH)
def qwen3(model, tokens, mesh):
    """The norms of queries and keys see only a rank's own heads."""
    for name, _ in model.named_parameters():
        if name.endswith(("q_norm.weight", "k_norm.weight")):
            module = model.get_submodule(name.removesuffix(".weight"))
            module.register_forward_pre_hook(lambda module, _: summed_gradient(module.weight, mesh["tp"]))
    return sharded(model, tokens, mesh)


def summed_gradient(weight, mesh):
    def summed(grad):
        dist.all_reduce(grad := grad.clone(), group=mesh.get_group())
        return grad

    weight.register_hook(summed)


@dv.distributed(single, inputs=decoder("Qwen3"), mesh=MESH)
def faulty_qwen3(model, tokens, mesh):
    return sharded(model, tokens, mesh)


@dv.distributed(single, inputs=decoder("Gemma"), mesh=MESH)
def gemma(model, tokens, mesh):
    return sharded(model, tokens, mesh)


@dv.distributed(single, inputs=decoder("Gemma2", attn_implementation="eager"), mesh=MESH)
def gemma2(model, tokens, mesh):
    return sharded(model, tokens, mesh)


BERT = transformers.BertConfig(**WIDTHS, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
MASKED = {
    "model": dv.module(lambda: transformers.BertForMaskedLM(BERT)),
    "tokens": dv.integers(4, 512, low=0, high=VOCABULARY),
    "labels": dv.integers(4, 512, low=-100, high=VOCABULARY),
}


def masked_single(model, tokens, labels):
    model(input_ids=tokens, labels=labels).loss.backward()
    return model


@dv.distributed(masked_single, inputs=MASKED, mesh=MESH)
def bert(model, tokens, labels, mesh):
    model = fully_shard(parallelize_module(model, mesh["tp"], ENCODER_PLAN), mesh=mesh["dp"])
    tokens, labels = (each.chunk(2)[mesh["dp"].get_local_rank()] for each in (tokens, labels))
    count = (labels != -100).sum()
    dist.all_reduce(count, group=mesh.get_group("dp"))
    logits = model(input_ids=tokens).logits.flatten(0, 1)
    (2 * torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="sum") / count).backward()
    return model


@dv.distributed(masked_single, inputs=MASKED, mesh=MESH)
def faulty_bert(model, tokens, labels, mesh):
    model = fully_shard(parallelize_module(model, mesh["tp"], ENCODER_PLAN), mesh=mesh["dp"])
    return masked_single(model, *(each.chunk(2)[mesh["dp"].get_local_rank()] for each in (tokens, labels)))
