//! Passwords, Unix sockets and authentication plugins.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::servers::TlsServer;
use super::{Role, assert_omits};
use crate::support::database::READER_PASSWORD;
use crate::support::{Database, Engine, Project};

#[test]
fn an_unescaped_password_gets_advice_and_is_never_quoted() {
    for password in
        ["12?qx", "12?qx=zj", "?qx", "12/qx", "zj/qx", "12#qx", "zj@qx?zj", "zj@qx/zj", "zj%ffqx", "zj%00qx"]
    {
        for url in [
            format!("postgres://localhost:{password}@127.0.0.1/erp"),
            format!("mysql://localhost:{password}@127.0.0.1:1/erp?ssl-mode=REQUIRED"),
        ] {
            for role in Role::list_for(&url) {
                let output = role.create_project(&url).run(&["check"]).expect_code(2).mentions(&["percent-encode"]);
                assert_omits(&output, &["`qx", "qx@", "zj@", "`zj", "zj%", "zj/"]);
            }
        }
    }
    let output = Project::new("").run(&["init", "--force", "--source", "mysql://127.0.0.1:1/erp?password=a&s3cret"]);
    assert_omits(&output.expect_code(2).mentions(&["percent-encode"]), &["s3cret"]);
}

on_engines!(an_unambiguous_password_logs_in: postgres, mariadb, mysql);
fn an_unambiguous_password_logs_in(db: &Database) {
    let set_password = |password: &str| {
        db.execute(&format!("ALTER USER {} {} '{password}'", db.name, db.pick("", "PASSWORD", "IDENTIFIED BY")));
    };
    let create_project = |password| Role::Source.create_project(&db.url().replace(READER_PASSWORD, password));
    for (password, written) in [("a@b:c[+&100%", "a@b:c[+&100%"), ("12?/#%41é", "12%3F%2F%23%2541é")] {
        set_password(password);
        create_project(written).ok(&["doctor"]);
    }
    set_password("s3cret%41");
    assert_omits(&create_project("s3cret%41").run(&["doctor"]).expect_code(1).mentions(&["%25"]), &["s3cret"]);
}

#[test]
fn a_missing_password_comes_from_the_password_file() {
    let Some(db) = Database::create(Engine::Postgres) else { return };
    let mut project = Role::Source.create_project(&db.url().replace(&format!(":{READER_PASSWORD}"), ""));
    let file = project.write("pgpass", format!("127.0.0.1:*:{0}:{0}:{READER_PASSWORD}\n", db.name));
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    project.run(&["doctor"]).expect_code(1);
    project.set_env("PGPASSFILE", file);
    project.ok(&["doctor"]);
}

#[test]
fn doctor_finds_a_password_in_any_url_of_a_readable_config() {
    for url in ["postgres://reader:s3cret@/erp?host=/nonexistent", "mysql://reader@/erp?socket=/nonexistent&password=a"]
    {
        let project = Project::new(&format!("[source.erp]\nurl = '{url}'"));
        std::fs::set_permissions(project.path("rowhook.toml"), PermissionsExt::from_mode(0o644)).unwrap();
        project.run(&["doctor"]).mentions(&["holds a secret in source.erp.url"]);
    }
}

#[test]
fn postgres_connects_through_a_unix_socket() {
    let Some(server) = TlsServer::start_postgres() else { return };
    let (directory, port) = (server.path("").display().to_string(), server.port);
    for url in [
        format!("postgresql://admin@/postgres?host={directory}&port={port}"),
        format!("postgresql://admin@:{port}/postgres?host={directory}"),
        format!("postgresql://admin@{}:{port}/postgres", directory.replace('/', "%2F")),
    ] {
        for role in Role::list_for(&url) {
            role.create_project(&url).ok(&["doctor"]);
        }
    }
}

on_engines!(mysql_connects_through_a_unix_socket: mariadb, mysql);
fn mysql_connects_through_a_unix_socket(db: &Database) {
    let (socket, name) = (db.value("SELECT @@socket"), &db.name);
    for location in [format!("/{name}?socket={socket}"), format!("localhost:1/{name}?unix_socket={socket}")] {
        Role::Source.create_project(&format!("mysql://{name}:{READER_PASSWORD}@{location}")).ok(&["doctor"]);
    }
}

/// Greets one client as MariaDB does, and asks it to switch to `plugin`.
fn request_plugin(listener: &TcpListener, plugin: &str) {
    let (mut client, _) = listener.accept().unwrap();
    let greeting = b"\x0a10.11.0\0\x01\0\0\0abcdefgh\0\xff\xf7\x2d\x02\0\x3f\0\x15\0\0\0\0\0\0\0\0\0\0\
                     ijklmnopqrst\0mysql_native_password\0";
    let switch = [b"\xfe", plugin.as_bytes(), b"\0", &[b'n'; 32]].concat();
    for (sequence_id, payload) in [(0, &greeting[..]), (2, &switch)] {
        client.write_all(&[&[payload.len() as u8, 0, 0, sequence_id], payload].concat()).unwrap();
        let _ = client.read(&mut [0; 1024]);
    }
}

#[test]
fn an_unsupported_plugin_names_a_supported_one() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mariadb://reader:s3cret@{}/erp", listener.local_addr().unwrap());
    for plugin in ["client_ed25519", "parsec", "dialog", "mysql_clear_password"] {
        for role in Role::list_for(&url) {
            let project = role.create_project(&url);
            let doctor = project.spawn(&["doctor"]);
            request_plugin(&listener, plugin);
            let output = doctor.wait().expect_code(1).mentions(&[plugin, "mysql_native_password"]);
            assert_omits(&output, &["s3cret", "database is up"]);
        }
    }
}
