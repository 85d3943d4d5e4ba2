//! Wrong URLs, a server that crashes, and damaged rows.

use cellmesh_store::{Cause, CheckpointId, open};

use crate::worlds::crowd;
use crate::{PASSWORD, Site};

fn complaint(url: &str) -> String {
    let text = open(url).err().expect("it has opened").to_string();
    assert!(!text.contains(PASSWORD), "{text}");
    text
}

#[test]
fn each_mistake_in_a_url_is_named_and_its_password_is_not() {
    let site = Site::new();
    let url = site.url();
    for (url, cause) in [
        (url.replace("world:", "world:x"), "password authentication failed"),
        (format!("{url}2"), "database \"postgres2\" does not exist"),
        (format!("{url}?sslmod=require"), "sslmod"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (format!("{url}?sslrootcert=/no/such.pem"), "cannot read its sslrootcert /no/such.pem"),
        ("postgres://".into(), "it names no host"),
    ] {
        assert!(complaint(&url).contains(cause), "{}", complaint(&url));
    }
    site.stop();
    assert!(site.refusal().to_string().contains("refused"));
}

#[test]
fn a_certificate_is_checked_if_the_url_asks() {
    let site = Site::new();
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let [chain, key, stranger] =
        [("own", own.cert.pem()), ("key", own.signing_key.serialize_pem()), ("other", other.cert.pem())]
            .map(|(name, pem)| site.write(name, &pem).display().to_string());
    site.stop();
    site.start(&format!("-l -c ssl_cert_file={chain} -c ssl_key_file={key}"));
    for options in ["sslmode=require", &format!("sslmode=verify-full&sslrootcert={chain}")] {
        let mut store = open(&format!("{}?{options}", site.url())).unwrap();
        store.list().unwrap();
        let sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'cellmesh'";
        assert_eq!(site.sql(sql), "t");
    }
    for options in ["sslmode=verify-full", &format!("sslrootcert={stranger}")] {
        assert!(complaint(&format!("{}?{options}", site.url())).contains("certificate"));
    }
}

#[test]
fn saves_fail_while_the_server_is_down_and_go_on_after() {
    let site = Site::new();
    let mut store = site.open();
    store.save(&crowd(1, 3)).unwrap();
    site.stop();
    assert!(matches!(store.save(&crowd(2, 3)).unwrap_err().cause, Cause::System(_)));
    site.start("");
    assert_eq!(store.load_newest(), Ok(Some((CheckpointId(1), crowd(1, 3)))));
    assert_eq!(store.save(&crowd(3, 3)), Ok(CheckpointId(2)));
}

#[test]
fn a_save_that_breaks_off_leaves_no_checkpoint_and_its_parts_are_swept() {
    let site = Site::new();
    let mut store = site.open();
    site.sql("ALTER TABLE cellmesh_parts ADD CONSTRAINT planted CHECK (part < 1)");
    assert!(store.save(&crowd(1, 20_000)).unwrap_err().to_string().contains("planted"));
    assert_eq!((store.list(), site.sql("SELECT count(*) FROM cellmesh_parts")), (Ok(vec![]), "1".into()));
    (1..=20).for_each(|tick| _ = store.save(&crowd(tick, 3)).unwrap());
    assert_eq!(site.sql("SELECT count(*) FROM cellmesh_parts"), "9");
}

#[test]
fn a_damaged_checkpoint_and_a_newer_format_are_refused() {
    let site = Site::new();
    let mut store = site.open();
    let [first, second] = [1, 2].map(|tick| store.save(&crowd(tick, 3)).unwrap());
    site.sql("UPDATE cellmesh_parts SET bytes = set_bit(bytes, 999, 1 - get_bit(bytes, 999)) WHERE upload = (SELECT max(upload) FROM cellmesh_parts)");
    assert!(matches!(store.load_newest().unwrap_err().cause, Cause::Unreadable(id, _) if id == second));
    assert_eq!(store.load(first), Ok(crowd(1, 3)));
    drop(store);
    site.sql("UPDATE cellmesh_world SET format = 2");
    assert_eq!(site.refusal().cause, Cause::Newer(2));
}

#[test]
fn a_world_in_a_later_schema_of_the_search_path_is_left_alone() {
    let site = Site::new();
    open(&site.url()).unwrap().save(&crowd(30, 2)).unwrap();
    site.sql("CREATE SCHEMA world AUTHORIZATION world");
    assert_eq!(open(&site.url()).unwrap().list().unwrap(), []);
    assert_eq!(site.sql("SELECT count(*) FROM public.cellmesh_checkpoints"), "1");
}
