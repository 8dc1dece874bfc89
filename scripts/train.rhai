// Trains a small network to tell three spiral arms apart, to a loss under 0.05.

const ARMS = 3;
const POINTS_PER_ARM = 100;
const HIDDEN = 32;
const STEPS = 600;
const TARGET_LOSS = 0.05;

fn layer(inputs, outputs) {
    #{
        weight: (randn(outputs, inputs) / sqrt(inputs.to_float())).requires_grad_(),
        bias: zeros(outputs, #{ requires_grad: true }),
    }
}

fn forward(layers, x) {
    for (layer, depth) in layers {
        if depth > 0 {
            x = x.tanh();
        }
        x = linear(x, layer.weight, layer.bias);
    }
    x
}

manual_seed(0);
let labels = arange(ARMS).repeat_interleave(POINTS_PER_ARM);
let radius = linspace(0.1, 1, POINTS_PER_ARM).repeat(ARMS);
let angle = labels * (2 * PI() / ARMS) + radius * 4 + randn(radius.shape) * 0.15;
let points = stack([radius * angle.cos(), radius * angle.sin()], 1);

let layers = [layer(2, HIDDEN), layer(HIDDEN, HIDDEN), layer(HIDDEN, ARMS)];
let parameters = layers.map(|layer| layer.weight) + layers.map(|layer| layer.bias);
let velocities = parameters.map(|parameter| zeros_like(parameter));

let loss;
for step in 0..=STEPS {
    loss = cross_entropy(forward(layers, points), labels);
    if step % 100 == 0 {
        print(`step ${step}: loss ${loss.item()}`);
    }
    loss.backward();
    no_grad(|| {
        for (parameter, at) in parameters {
            let velocity = velocities[at].mul_(0.9).add_(parameter.grad);
            parameter.sub_(velocity, #{ alpha: 0.1 });
            parameter.grad = ();
        }
    });
}

let correct = no_grad(|| (forward(layers, points).argmax(1) == labels).sum().item());
print(`${correct} of ${labels.len()} points are classified correctly`);
assert(loss.item() < TARGET_LOSS, `the loss stayed above ${TARGET_LOSS}`);
