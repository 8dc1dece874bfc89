// Greedy decoding with GPT-2, from a Hugging Face model.safetensors.
//
//     tensh scripts/gpt2.rhai MODEL COUNT ID...
//     tensh scripts/gpt2.rhai distilgpt2/model.safetensors 8 464 2068 7586 21831
//
// The last line of output is the array of the COUNT token ids that follow the given ones.

// In every size of GPT-2.
const HEAD_SIZE = 64;

// The checkpoint's tensors, with each block's in a map of its own.
fn load_model(path, device) {
    let model = #{ blocks: [] };
    let tensors = load(path, #{ device: device });
    for name in tensors.keys() {
        let parts = name.split(".").filter(|part| part != "transformer");
        let tensor = tensors[name];
        if parts[0] == "h" {
            let index = parse_int(parts[1]);
            model.blocks.pad(index + 1, #{});
            // h.0.mlp.c_fc.weight becomes blocks[0].mlp_c_fc_weight.
            model.blocks[index][underscored(parts.extract(2))] = tensor;
        } else {
            model[underscored(parts)] = tensor;
        }
    }
    if !("wte_weight" in model && "wpe_weight" in model) {
        throw `${path} is not a GPT-2 model: it has no wte.weight and wpe.weight`;
    }
    model
}

fn underscored(parts) {
    parts.reduce(|name, part| if name == () { part } else { `${name}_${part}` })
}

// Self-attention of the new positions `x` over themselves and the `past` ones in `cache`.
fn attend(block, cache, x, past) {
    let count = x.size(0);
    let heads = cache.size(2);
    let qkv = addmm(block.attn_c_attn_bias, x, block.attn_c_attn_weight).view(count, 3, heads, global::HEAD_SIZE);

    // Position is the outermost dimension, so growing keeps every old key and value where it is.
    cache.resize_([past + count, 2, heads, global::HEAD_SIZE]);
    cache[past..] = qkv[":, 1:"];

    let queries = qkv.select(1, 0).transpose(0, 1);
    let keys = cache.select(1, 0).permute(1, 2, 0);
    let values = cache.select(1, 1).transpose(0, 1);
    let scores = bmm(queries, keys).div_(sqrt(global::HEAD_SIZE.to_float()));
    if count > 1 {
        let future = ones([count, past + count], #{ dtype: bool, device: x.device }).triu(past + 1);
        scores.masked_fill_(future, -inf);
    }
    let mixed = bmm(scores.softmax(-1), values).transpose(0, 1).reshape(count, -1);
    addmm(block.attn_c_proj_bias, mixed, block.attn_c_proj_weight)
}

fn feed_forward(block, x) {
    let hidden = addmm(block.mlp_c_fc_bias, x, block.mlp_c_fc_weight).gelu(#{ approximate: "tanh" });
    addmm(block.mlp_c_proj_bias, hidden, block.mlp_c_proj_weight)
}

if args.len() < 3 {
    throw "usage: tensh gpt2.rhai MODEL COUNT ID...";
}
let count = parse_int(args[1]);
let ids = args.extract(2).map(|id| parse_int(id));
let model = load_model(args[0], empty(0).device);

let positions = model.wpe_weight.size(0);
let width = model.wpe_weight.size(1);
if ids.len() + count - 1 > positions {
    throw `${ids.len()} ids and ${count} new ones need more than the model's ${positions} positions`;
}

let caches = [];
for block in model.blocks {
    caches.push(model.wte_weight.new_empty([0, 2, width / HEAD_SIZE, HEAD_SIZE]));
}

let generated = [];
let past = 0;
while generated.len() < count {
    let x = embedding(tensor(ids), model.wte_weight) + model.wpe_weight[past..past + ids.len()];
    for (block, layer) in model.blocks {
        x += attend(block, caches[layer], layer_norm(x, [width], block.ln_1_weight, block.ln_1_bias), past);
        x += feed_forward(block, layer_norm(x, [width], block.ln_2_weight, block.ln_2_bias));
    }
    // Only the last position's logits matter, and the output layer is tied to the embedding.
    let last = layer_norm(x[-1], [width], model.ln_f_weight, model.ln_f_bias);
    let next = mv(model.wte_weight, last).argmax().item();
    generated.push(next);
    past += ids.len();
    ids = [next];
}
print(generated);
