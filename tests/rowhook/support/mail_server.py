"""An SMTP server on loopback. It prints its port, then one JSON line per message, on standard error.

With a mode (starttls or tls), a certificate and its key, it takes mail only over TLS and from
the login ops with the password "s3cret/p@ss".
"""

import asyncio
import base64
import email
import email.policy
import json
import logging
import ssl
import sys
import warnings

from aiosmtpd.smtp import SMTP, AuthResult


class Handler:
    async def handle_DATA(self, server, session, envelope):
        if mode != "plain" and not session.authenticated:
            return "530 Authentication required"
        message = email.message_from_bytes(
            envelope.content, policy=email.policy.default
        )
        mail = {
            "from": envelope.mail_from,
            "to": envelope.rcpt_tos,
            "subject": message["subject"],
        }
        print(
            json.dumps(mail | {"text": message.get_content()}),
            file=sys.stderr,
            flush=True,
        )
        return "250 OK"


def authenticate(server, session, envelope, mechanism, login):
    if (login.login, login.password) == (b"ops", b"s3cret/p@ss"):
        return AuthResult(success=True)
    plain = base64.b64encode(b"\0" + login.login + b"\0" + login.password).decode()
    message = f"535 {login.password.decode()} is wrong in AUTH PLAIN {plain}"
    return AuthResult(success=False, handled=False, message=message)


async def serve():
    context = None
    if mode != "plain":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[2:])
    starts_tls = mode == "starttls"
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(
            Handler(),
            hostname="localhost",
            tls_context=context if starts_tls else None,
            authenticator=authenticate,
            auth_require_tls=starts_tls,
        ),
        "127.0.0.1",
        0,
        ssl=context if mode == "tls" else None,
    )
    print(server.sockets[0].getsockname()[1], file=sys.stderr, flush=True)
    await server.serve_forever()


mode = sys.argv[1]
logging.disable()
warnings.simplefilter("ignore")
asyncio.run(serve())
