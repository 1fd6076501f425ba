import json
import os
import resource
import signal
import socket
import stat
import struct
import threading
import time
import unittest
from pathlib import Path

from harness import BUILD, DaemonTest, cancel, job

MIB = 1 << 20


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def story(events, name):
    """One job's events as "type@phase", with the error's code or the status if it has no type."""
    def word(event):
        return event.get("type") or event.get("error", {}).get("code") or event["status"]
    return " ".join(f"{word(event)}@{event['phase']}" for event in events if event["name"] == name)


def next_event(process):
    return json.loads(process.stdout.readline())


def port_of(address):
    return int(address.rpartition(":")[2])


class SocketTest(DaemonTest):
    def reserve_port(self):
        """A socket whose port refuses connections until it listens."""
        holder = self.enterContext(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return holder, f"127.0.0.1:{holder.getsockname()[1]}"

    def dial(self, address, host="127.0.0.1"):
        return self.enterContext(socket.create_connection((host, port_of(address))))

    def listen(self, address="0", **fields):
        plan = self.start_plan(job("door", "listen", address=address, **fields))
        event = next_event(plan)
        self.assertEqual(story([event], "door"), "listening@poll")
        return plan, event["address"]

    def descriptors(self):
        return sorted(map(int, os.listdir(f"/proc/{self.daemon.pid}/fd")))

    def await_descriptors(self, expected):
        while self.descriptors() != expected:
            time.sleep(0.005)


class Connect(SocketTest):
    def test_each_event_has_its_phase(self):
        server, address = self.reserve_port()
        server.listen()
        plan = self.start_plan(job("call", "connect", address=address))
        with server.accept()[0] as peer:
            peer.sendall(b"hello")
        events = [json.loads(line) for line in plan.stdout]
        self.assertEqual(story(events, "call"), "connected@poll data@poll end@poll closed@close")
        self.assertEqual((events[0]["address"], events[1]["data"]), (address, "hello"))

    def test_many_are_dialled_in_order_and_a_cancelled_one_is_not(self):
        server, address = self.reserve_port()
        server.listen(300)
        calls = [job(str(index), "connect", address=address) for index in range(200)]
        plan = self.start_plan(*calls, {"cancel": {"name": "199"}})
        for index in range(199):
            with server.accept()[0] as peer:
                peer.sendall(b"%d" % index)
        heard = {event["name"]: event["data"] for event in map(json.loads, plan.stdout)
                 if "data" in event}
        self.assertEqual(heard, {str(index): str(index) for index in range(199)})
        server.setblocking(False)
        self.assertRaises(BlockingIOError, server.accept)

    def test_a_refusal_arrives_in_pending(self):
        address = self.reserve_port()[1]
        events = self.submit(job("tcp", "connect", address=address),
                             job("unix", "connect", address="missing"), status=1)
        self.assertEqual(story(events, "tcp"), "ECONNREFUSED@pending")
        self.assertEqual(story(events, "unix"), "ENOENT@pending")
        self.assertIn(address, str(events))

    def test_a_reset_fails_it(self):
        server, address = self.reserve_port()
        server.listen()
        plan = self.start_plan(job("call", "connect", address=address))
        with server.accept()[0] as peer:
            self.assertEqual(next_event(plan)["type"], "connected")
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.assertEqual(story([next_event(plan)], "call"), "ECONNRESET@pending")

    def test_every_spelling_reaches_the_port(self):
        server, address = self.reserve_port()
        server.listen()
        port = port_of(address)
        for spelling in (f"{port}", f":{port}", f" {address}\r\n", f"LocalHost:{port}"):
            (event,) = self.submit(job("probe", "connect", address=spelling, count=1))
            self.assertEqual((event["type"], event["address"]), ("connected", address))
            with server.accept()[0] as peer:
                self.assertEqual(peer.recv(1), b"")

    def test_retry_waits_for_the_port(self):
        server, address = self.reserve_port()
        plan = self.start_plan(job("probe", "connect", address=address, retry=True, count=1),
                               job("meanwhile", "timer", after="20ms"))
        self.assertEqual(next_event(plan)["name"], "meanwhile")
        server.listen()
        self.assertEqual(next_event(plan)["type"], "connected")
        self.assertEqual(plan.wait(), 0)

    def test_retry_ends_with_its_timeout(self):
        address = self.reserve_port()[1]
        events = self.submit(job("probe", "connect", address=address, retry=True, timeout="20ms"),
                             status=1)
        self.assertEqual(story(events, "probe"), "timeout@close")

    def test_lookups_wait_in_line_and_can_be_cancelled(self):
        server, address = self.reserve_port()
        server.listen(100)
        probes = [job(str(n), "connect", address=f"localhost:{port_of(address)}", count=1)
                  for n in range(60)]
        events = self.submit(*probes, *(cancel(str(n)) for n in range(0, 60, 2)))
        self.assertEqual([story(events, str(n)) for n in range(60)],
                         ["cancelled@close", "connected@poll"] * 30)

    def test_bad_addresses_are_refused_with_the_cause(self):
        for address, cause in {
            "": "empty", "localhost:": "port number", "localhost:http": "port number",
            "65536": "beyond 65535", ":" + "9" * 30: "beyond 65535", "::1:80": "brackets",
            "[127.0.0.1]:80": "not an IPv6", "[]:80": "not an IPv6", "a b:80": "only letters",
            "tcp://localhost:80": "URL", "a" * 256 + ":80": "255 bytes", "a\0b": "NUL",
            "a" * 5000: "4095 bytes", "0": "only for a listen",
        }.items():
            with self.subTest(address[:20]):
                plan = json.dumps({"jobs": [job("bad", "connect", address=address)]})
                self.assertIn(cause, self.phasectl("submit", "-", input=plan, status=125).stderr)


class Listen(SocketTest):
    def test_it_reports_each_connection(self):
        plan, address = self.listen(count=7)
        first, second = self.dial(address), self.dial(address)
        for number, peer in enumerate((first, second), 1):
            event = next_event(plan)
            self.assertEqual((story([event], "door"), event["connection"], event["address"]),
                             ("connection@poll", number, "%s:%d" % peer.getsockname()))
        for number, peer in ((2, second), (1, first)):
            peer.sendall(b"from %d" % number)
            peer.shutdown(socket.SHUT_WR)
            data, end = next_event(plan), next_event(plan)
            self.assertEqual(story([data, end], "door"), "data@poll end@poll")
            self.assertEqual((data["data"], data["connection"], end["connection"]),
                             (f"from {number}", number, number))
            self.assertEqual(peer.recv(1), b"")
        self.assertEqual(plan.wait(), 0)

    def test_no_host_means_loopback_only(self):
        _, address = self.listen(":0")
        self.assertEqual(address, f"127.0.0.1:{port_of(address)}")
        with socket.socket() as other:
            other.bind(("127.0.0.2", port_of(address)))  # a wildcard would be in the way

    @unittest.skipUnless(has_ipv6(), "this machine has no ::1")
    def test_ipv6(self):
        plan, address = self.listen()
        self.dial(address, "::1")
        self.assertRegex(next_event(plan)["address"], r"^\[::1\]:\d+$")
        _, address = self.listen("[::1]:0")
        for spelling in (address, str(port_of(address))):
            (event,) = self.submit(job("probe", "connect", address=spelling, count=1))
            self.assertEqual(event["address"], address)

    def test_a_port_in_use_fails(self):
        _, address = self.listen("localhost:0")
        events = self.submit(job("again", "listen", address=address), status=1)
        self.assertEqual(story(events, "again"), "EADDRINUSE@pending")

    def test_a_socket_file_replaces_only_a_stale_one_and_is_removed(self):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind("door")
        Path("file").write_text("kept")
        self.addCleanup(os.umask, os.umask(0o027))
        plan, address = self.listen("door")
        self.assertEqual(address, str(self.work / "door"))
        self.assertEqual(stat.S_IMODE(os.stat("door").st_mode), 0o640)
        for taken in ("door", "file"):
            events = self.submit(job("again", "listen", address=taken), status=1)
            self.assertEqual(story(events, "again"), "EADDRINUSE@pending")
        self.assertEqual(Path("file").read_text(), "kept")
        self.assertEqual(sorted(os.listdir()), ["door", "file"])
        plan.kill()
        while os.path.exists("door"):
            time.sleep(0.005)

    def test_it_rests_while_descriptors_have_run_out(self):
        client = self.connect()
        plan, address = self.listen()
        limits = resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        self.dial(address)
        before = client.status().iterations
        client.submit({"timer": {"after_ns": 200_000_000}})
        client.expect("event")
        self.assertLess(client.status().iterations - before, 500)
        resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(next_event(plan)["type"], "connection")

    def test_a_client_that_goes_away_leaves_no_descriptor(self):
        before = self.descriptors()
        plan, address = self.listen()
        caller = self.start_plan(
            job("open", "connect", address=address),
            job("trying", "connect", address=self.reserve_port()[1], retry=True))
        self.dial(address)
        self.assertEqual([next_event(plan)["connection"] for _ in range(2)], [1, 2])
        plan.kill()
        caller.kill()
        self.await_descriptors(before)


class EchoExample(SocketTest):
    def serve(self, address="0"):
        server = self.spawn(BUILD / "examples/echo", address)
        return server, server.stdout.readline().strip()

    def bytes_until_stuck(self, peer):
        """Sends until nothing more is taken. A slow machine can only make the count smaller."""
        sent = 0
        peer.settimeout(0.5)
        try:
            while sent < 256 * MIB:
                sent += peer.send(bytes(MIB))
        except TimeoutError:
            peer.settimeout(None)
        return sent

    def resident_bytes(self):
        pages = Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1]
        return int(pages) * resource.getpagesize()

    def assert_pushes_back(self, peer, relieve):
        before = self.resident_bytes()
        sent = self.bytes_until_stuck(peer)
        self.assertLess(sent, 128 * MIB)  # the kernel's buffers hold nearly all of it
        if BUILD.name != "sanitize":  # where freed memory is kept in quarantine
            self.assertLess(self.resident_bytes() - before, 8 * MIB)
        relieve()
        peer.shutdown(socket.SHUT_WR)
        self.assertEqual(sum(map(len, iter(lambda: peer.recv(MIB), b""))), sent)

    def test_its_client_hears_itself(self):
        for address in ("0", "echo.socket"):
            result = self.run_program(BUILD / "examples/echo", self.serve(address)[1], "hello")
            self.assertEqual(result.stdout, "hello\n")

    def test_many_bytes_keep_their_order(self):
        peer, data = self.dial(self.serve()[1]), os.urandom(24 * MIB)
        sender = threading.Thread(target=peer.sendall, args=[data])
        sender.start()
        with peer.makefile("rb") as stream:
            self.assertTrue(stream.read(len(data)) == data)
        sender.join()

    def test_a_peer_that_does_not_read_is_slowed(self):
        self.assert_pushes_back(self.dial(self.serve()[1]), lambda: None)

    def test_a_stopped_client_slows_its_peer(self):
        server, address = self.serve()
        peer = self.dial(address)
        peer.sendall(b"x")
        self.assertEqual(peer.recv(1), b"x")
        server.send_signal(signal.SIGSTOP)
        self.assert_pushes_back(peer, lambda: server.send_signal(signal.SIGCONT))

    def test_a_stopped_client_takes_few_descriptors_and_leaves_none(self):
        client = self.connect()
        before = self.descriptors()
        server, address = self.serve()
        served = self.dial(address)
        served.sendall(b"x")
        self.assertEqual(served.recv(1), b"x")
        server.send_signal(signal.SIGSTOP)
        for _ in range(300):
            self.dial(address)
            client.status()
        self.assertLess(len(self.descriptors()), len(before) + 150)
        server.kill()
        self.await_descriptors(before)
