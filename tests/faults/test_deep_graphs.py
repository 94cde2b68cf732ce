"""A deep graph is differentiated and freed without recursion, in Python or in C.

Each runs on a thread whose stack is too small for a frame per op, in a process that may crash.
"""

import subprocess
import sys
import textwrap

# Python 3.13 lets lists free each other 10,000 deep, however small the stack.
STACK_BYTES = 4 << 20 if sys.version_info[:2] == (3, 13) else 128 << 10

PROGRAM = """
    import gc, threading, weakref, rushlight
    from concurrent.futures import ThreadPoolExecutor
    from rushlight.autograd import forward_ad

    class Negate(rushlight.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x, y := -x)
            return y

        @staticmethod
        def backward(ctx, grad):
            return -grad

    def written(h):
        h[1:].neg_()
        return h

    def hooked(h):
        (h := -h).register_hook(lambda grad: grad)
        h.retain_grad()
        return h

    CHAINS = {
        "small": (4, rushlight.abs),
        "large": (20_000, rushlight.abs),
        "views": (4, lambda h: h.view(-1)),
        "in place": (4, lambda h: h.neg_()),
        "through views": (4, written),
        "hooks": (4, hooked),
        "Function": (4, Negate.apply),
    }

    def dropped(chain, x):
        return chain(x)

    def backward(chain, x):
        (end := chain(x)).sum().backward()
        assert x.grad.eq(1).all()
        return end

    def second_order(chain, x):
        (slope,) = rushlight.autograd.grad(chain(x).square().sum(), x, create_graph=True)
        slope.sum().backward()
        assert slope.eq(6).all() and x.grad.eq(2).all()
        return slope

    def forward(chain, x):
        with forward_ad.dual_level():
            end = chain(forward_ad.make_dual(x, rushlight.ones_like(x)))
            assert forward_ad.unpack_dual(end).tangent.eq(1).all()
        return end

    def check(use, size, link):
        def chain(x):
            h = x.clone()
            for _ in range(DEPTH):
                h = link(h)
            return h

        x = rushlight.full((size,), 3.0, requires_grad=True)
        end, oldest = use(chain, x), weakref.ref(x._leaf)
        del x
        assert oldest() is not None
        del end
        assert oldest() is None

    gc.disable()
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as pool:
        for name, case in CHAINS.items():
            for use in (dropped, backward, second_order, forward)[: 4 if name == "small" else 3]:
                print(name, use.__name__, flush=True)
                pool.submit(check, use, *case).result()
"""


def test_deep_graphs(is_long):
    settings = f"DEPTH, STACK_BYTES = {100_000 if is_long else 2000}, {STACK_BYTES}"
    command = [sys.executable, "-c", settings + textwrap.dedent(PROGRAM)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600 if is_long else 300)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.endswith("Function second_order\n")
