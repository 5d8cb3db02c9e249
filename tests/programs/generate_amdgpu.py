"""The generated programs for AMDGPU. They also dispatch as collective libraries do: to functions
that pass nothing, and talk to their kernel through LDS."""

from generate import Generator

JOBS_IN_A_FILE = 2


class AmdgpuGenerator(Generator):
    def __init__(self, seed):
        super().__init__(seed)
        # The assembly is PTX, and the other would keep the program from being divided.
        self.features = [
            name for name in self.features if name not in ("assembly", "whole-program vtables")
        ]
        if not self.has("shared memory"):
            self.features.append("shared memory")
        self.indirect_share = self.indirect_share or 0.2
        self.program.features = [*self.features, f"indirect calls in {self.indirect_share:.0%}"]
        self.jobs = []

    def functions(self):
        yield from super().functions()
        if self.file not in self.objects:
            return
        if self.file == self.objects[0]:
            self.header.append("extern IN_SHARED u32 mailbox;")
            yield "SHARED u32 mailbox;"
        for number in range(JOBS_IN_A_FILE):
            name = f"job{self.file}_{number}"
            operations = [self.operation() for _ in range(self.random.randint(1, 3))]
            body = self.body(operations, self.pick(1, 4), self.pick(0, 6, 40))
            definition = f"{{\n  u32 x = mailbox;\n{body}  mailbox = x;\n}}"
            yield self.share(f"NOINLINE void {name}()", definition)
            self.jobs.append(name)

    def dispatch(self):
        one, other = self.random.choice(self.jobs), self.random.choice(self.jobs)
        call = f"if (x & 64) {one}(); else {other}();"
        if self.chance(self.indirect_share):
            call = f"static void (*volatile jobs[])() = {{{one}, {other}}}; jobs[x >> 6 & 1]();"
        return f"  {{ mailbox = x; {call} x ^= mailbox >> 3; }}\n"

    def kernel(self, name, body):
        text = super().kernel(name, body + (self.dispatch() if self.chance(0.5) else ""))
        threads, _ = self.program.launch_bounds.pop(name, (None, None))
        return text.replace("KERNEL ", f"KERNEL AT_MOST({threads}) ") if threads else text


def generate(seed):
    return AmdgpuGenerator(seed).generate()
