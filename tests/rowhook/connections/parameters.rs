//! Each parameter of a URL, and each of libpq's variables, is honoured or refused by name.

use super::{Role, assert_omits};
use crate::support::watch::{ORDERS, Watch, create_orders};
use crate::support::{Database, Engine, Project};

#[track_caller]
fn assert_refused(base: &str, cases: &[(&str, &[&str])]) {
    for (query, names) in cases {
        for role in Role::list_for(base) {
            let output = role.create_project(&format!("{base}?{query}")).run(&["check"]).expect_code(2).mentions(names);
            assert_omits(&output, &["s3cret"]);
        }
    }
}

#[test]
fn postgres_parameters_are_refused_by_name() {
    assert_refused(
        "postgres://reader:s3cret@127.0.0.1/erp",
        &[
            ("sslmod=require", &["`sslmod`"]),
            ("sslmode=s3cret", &["`sslmode`", "verify-full"]),
            ("sslmode", &["`sslmode`"]),
            ("ssl=s3cret", &["`ssl`"]),
            ("sslpassword=s3cret@1", &["`sslpassword`"]),
            ("password:s3cret", &["`password`"]),
            ("password=s3cret&sslcrl=a.pem", &["`sslcrl`"]),
            ("password=s3cret&sslmod=require", &["`sslmod`"]),
            ("channel_binding=require", &["`channel_binding`"]),
            ("gssencmode=disable&target_session_attrs=read-write", &["`target_session_attrs`"]),
            ("sslmode=require&sslmode=disable", &["`sslmode`", "contradicts"]),
            ("ssl=true&sslmode=disable", &["`ssl`", "`sslmode`"]),
            ("sslmode=disable&sslrootcert=ca.pem", &["`sslrootcert`", "`sslmode`"]),
            ("sslmode=require&sslrootcert=system", &["`sslrootcert`", "`sslmode`"]),
            ("sslrootcert=missing.pem", &["`sslrootcert`", "missing.pem"]),
            ("sslcert=rowhook.toml", &["`sslcert`", "PEM"]),
            ("sslcert=a.pem&sslkey=-----BEGIN%20s3cret", &["`sslkey`"]),
            ("sslkey=key.pem", &["`sslkey`"]),
            ("host=/run/postgresql&sslmode=require", &["`sslmode`"]),
            ("host=127.0.0.1,127.0.0.2", &["`host`"]),
            ("port=0", &["`port`"]),
            ("connect_timeout=soon", &["`connect_timeout`"]),
            ("application_name=a%00options", &["`application_name`"]),
        ],
    );
    let store = Role::Store.create_project("postgres://127.0.0.1/erp?application_name=mine");
    store.run(&["check"]).expect_code(2).mentions(&["`application_name`"]);
}

#[test]
fn mysql_parameters_are_refused_by_name() {
    assert_refused(
        "mariadb://reader:s3cret@127.0.0.1/erp",
        &[
            ("ssl_mode=ALWAYS", &["`ssl_mode`"]),
            ("useSSL=false&requireSSL=true", &["`useSSL`", "`requireSSL`"]),
            ("ssl-ca=ca.pem&verifyServerCertificate=false", &["`ssl-ca`", "`verifyServerCertificate`"]),
            ("tls-version=TLSv1.3", &["`tls-version`"]),
            ("charset=latin1", &["`charset`"]),
            ("collation=latin1_bin", &["`collation`"]),
            ("timezone=%2B02:00", &["`timezone`"]),
            ("options=-cjit%3Doff", &["`options`"]),
        ],
    );
}

#[test]
fn sqlite_parameters_are_refused_by_name() {
    assert_refused(
        "sqlite:erp.db",
        &[("immutable=1", &["`immutable`"]), ("mode=memory", &["`mode`"]), ("mode=rwc&key=s3cret", &["`key`"])],
    );
    Role::Source.create_project("sqlite:erp.db?mode=ro").ok(&["check"]);
    let outbox = Project::new(
        "[source.erp]\nurl = 'sqlite:erp.db?mode=ro'\n[user_event.orders]\nsource = 'erp'\ntable = 'orders'",
    );
    for project in [
        outbox,
        Role::Target.create_project("sqlite:erp.db?mode=ro"),
        Role::Store.create_project("sqlite:erp.db?mode=rw"),
    ] {
        project.run(&["check"]).expect_code(2).mentions(&["`mode`"]);
    }
}

on_engines!(supported_parameters_reach_the_server: postgres, mariadb, mysql);
fn supported_parameters_reach_the_server(db: &Database) {
    create_orders(db, 1);
    let (query, settings, expected) = db.pick(
        Default::default(),
        (
            "ApplicationName=a%20b&currentSchema=x,%20public&options=-c+work_mem%3D77kB&options[jit_above_cost]=5",
            "current_setting('application_name'), current_setting('search_path'), current_setting('work_mem'), \
             current_setting('jit_above_cost')",
            "a b|x, public|77kB|5",
        ),
        (
            "collation=utf8mb4_bin&charset=utf8mb4&serverTimezone=UTC",
            "@@collation_connection, @@time_zone",
            "utf8mb4_bin|+00:00",
        ),
    );
    let url: url::Url = db.url().parse().unwrap();
    let (scheme, port, name, password) = (url.scheme(), url.port().unwrap(), &db.name, url.password().unwrap());
    let login = format!("host=127.0.0.1&port={port}&user={name}&password={password}&database={name}");
    let watch = Watch::new(
        db,
        &format!("id = 'id'\ncolumns = '*'\nquery = \"SELECT id, concat_ws('|', {settings}) AS settings FROM orders\""),
        "payload = 'record'",
    );
    watch.edit_config(db.url(), &format!("{scheme}://?{login}&connect_timeout=20&{query}"));
    watch.poll();
    db.execute("UPDATE orders SET id = 2");
    assert!(watch.deliver().iter().any(|body| body["settings"] == expected), "{:?}", watch.receiver.requests());
}

#[test]
fn connect_timeout_limits_a_login() {
    let silent_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent_server.local_addr().unwrap();
    for url in [format!("postgres://{address}?connect_timeout=1"), format!("mysql://{address}?connectTimeout=100")] {
        Role::Target.create_project(&url).run(&["doctor"]).expect_code(1).mentions(&["connect_timeout"]);
    }
}

#[test]
fn libpq_variables_are_validated_and_reported() {
    let Some(db) = Database::create(Engine::Postgres) else { return };
    create_orders(&db, 1);
    for (variable, value) in
        [("PGSSLMODE", "requires"), ("PGHOSTADDR", "127.0.0.2"), ("PGCHANNELBINDING", "require"), ("PGSERVICE", "erp")]
    {
        let mut project = Role::Source.create_project(db.url());
        project.set_env(variable, value);
        project.run(&["check"]).expect_code(2).mentions(&[variable]);
    }

    let mut watch = Watch::new(&db, ORDERS, "");
    watch.remove_env("ROWHOOK_STORE__URL");
    watch.set_env("PGDATABASE", "other");
    watch.set_env("PGOPTIONS", "-c work_mem=1MB");
    assert_omits(&watch.poll().mentions(&["PGOPTIONS"]), &["PGDATABASE"]);
    watch.set_env("PGREQUIRESSL", "1");
    watch.run(&["poll"]).expect_code(1).mentions(&["PGREQUIRESSL", "does not support TLS"]);
    watch.edit_config(db.url(), &format!("{}?sslmode=disable", db.url()));
    watch.poll();
}
