import socket

from tests.support.ports import PORTS, free_port


def test_no_port_is_given_twice_or_is_one_that_the_system_hands_out():
    given = [free_port() for _ in range(200)]
    assert len(set(given)) == len(given)
    for _ in range(200):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            assert listener.getsockname()[1] not in PORTS
