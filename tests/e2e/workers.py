"""What the tests of messages share."""

from harness import BUILD
from stored import StoredTest


class WorkersTest(StoredTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon()

    def put(self, *arguments, **options):
        return int(self.phasectl("put", "q", *arguments, **options).stdout)

    def put_each(self, inputs, *arguments):
        output = self.phasectl("put", "q", "--each", "-", *arguments,
                               input="".join(f"{each}\n" for each in inputs)).stdout
        return [int(word) for word in output.split()]

    def drain(self, *arguments, **options):
        return self.phasectl("work", "q", "--drain", *arguments, **options)

    def worker(self, *arguments, **options):
        return self.spawn(BUILD / "phasectl", "work", "q", *arguments, **options)

    def ending(self, which):
        record = self.show(which)
        return record["state"], record.get("exit_code"), record["attempt"]
