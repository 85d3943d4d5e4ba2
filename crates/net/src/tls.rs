//! The one TLS 1.3 profile that QUIC and node links share: P-256, X25519 and AES-128-GCM, the cheapest handshake.

use std::sync::{Arc, LazyLock};

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring as backend};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

/// The name in every certificate. Nothing checks it: trust comes from a pinned hash or a shared secret.
pub(crate) const SERVER_NAME: &str = "cellmesh";

#[allow(deprecated, reason = "ring has no post-quantum key exchange, and this profile would use none")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    Arc::new(CryptoProvider {
        cipher_suites: vec![backend::cipher_suite::TLS13_AES_128_GCM_SHA256],
        kx_groups: vec![backend::kx_group::X25519],
        ..backend::default_provider()
    })
});

/// A client that accepts only the certificate with the hash `pin`.
///
/// With no pin it accepts any, and the caller must authenticate the session itself.
pub(crate) fn client_config(alpn: &[u8], pin: Option<[u8; 32]>) -> Result<ClientConfig, Error> {
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(pin)))
        .with_no_client_auth();
    config.alpn_protocols = vec![alpn.to_vec()];
    config.resumption = Resumption::disabled();
    Ok(config)
}

/// A server with a fresh self-signed certificate, and that certificate's hash.
#[cfg(feature = "server")]
pub(crate) fn server_config(alpn: &[u8]) -> Result<(rustls::ServerConfig, [u8; 32]), Error> {
    let (certificate, key) = self_signed().map_err(|error| Error::General(error.to_string()))?;
    let hash = sha256(certificate.der());
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der());
    let mut config = rustls::ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())?;
    config.alpn_protocols = vec![alpn.to_vec()];
    config.send_tls13_tickets = 0;
    config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
    Ok((config, hash))
}

#[cfg(feature = "server")]
fn self_signed() -> Result<(rcgen::Certificate, rcgen::KeyPair), rcgen::Error> {
    use std::time::{Duration, UNIX_EPOCH};

    /// Browsers pin only certificates that are valid for under 14 days.
    const VALIDITY: Duration = Duration::from_hours(13 * 24);
    /// For clients whose clock is behind.
    const BACKDATING: Duration = Duration::from_hours(1);

    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let mut params = rcgen::CertificateParams::new([SERVER_NAME.to_owned()])?;
    params.not_before =
        rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap_or_default() - BACKDATING;
    params.not_after = params.not_before + VALIDITY;
    Ok((params.self_signed(&key)?, key))
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
    hash
}

#[derive(Debug)]
struct Pinned(Option<[u8; 32]>);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.0 {
            Some(pin) if pin != sha256(certificate) => {
                Err(CertificateError::ApplicationVerificationFailure.into())
            }
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
