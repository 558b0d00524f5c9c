//! What every request goes through before its route: limits, access, and the count of it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use snowmint::ErrorKind;

use super::access::Access;
use super::problem::Problem;
use super::traffic::{Route, Traffic};

/// No route reads a body, but some clients insist on sending `{}`.
const MAX_BODY_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    /// The connection is past the limit.
    pub is_surplus: bool,
}

pub struct Gate {
    router: TowerToHyperService<Router>,
    access: Access,
    traffic: Arc<Traffic>,
    body_timeout: Duration,
}

impl Gate {
    pub fn new(router: Router, access: Access, traffic: Arc<Traffic>, body_timeout: Duration) -> Self {
        Self { router: TowerToHyperService::new(router), access, traffic, body_timeout }
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: Peer) -> Response {
        let started = Instant::now();
        let route = Route::of(request.uri().path());
        let mut response = match self.admit(request, route, peer).await {
            Ok(request) => self.router.call(request).await.into_response(),
            Err(problem) => problem.into_response(),
        };
        // An ID served twice by a cache would be a duplicate, and nothing else here is worth caching.
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        let (status, took) = (response.status(), started.elapsed());
        self.traffic.record(route, status, took);
        // The route, not the URL: a client may have put a secret there.
        tracing::debug!(
            client = %peer.address,
            route = route.label(),
            status = status.as_u16(),
            seconds = took.as_secs_f64(),
            "answered"
        );
        response
    }

    async fn admit(
        &self,
        request: Request<Incoming>,
        route: Route,
        peer: Peer,
    ) -> Result<Request<Body>, Problem> {
        // An orchestrator would restart a busy replica that turned its health checks away.
        if peer.is_surplus && route != Route::Health {
            return Err(Problem::overloaded(
                "the service has as many connections as --max-connections allows",
            ));
        }
        let (mut head, body) = request.into_parts();
        if !matches!(route, Route::Health | Route::Static) {
            head.extensions.insert(self.access.admit(&head.headers, peer.address)?);
        }
        if !body.is_end_stream() {
            Box::pin(self.discard(body)).await?;
        }
        Ok(Request::from_parts(head, Body::empty()))
    }

    async fn discard(&self, body: Incoming) -> Result<(), Problem> {
        let refuse = |status, what: &str| {
            let detail = format!("the request's body {what}; send none, and put the arguments in the query");
            Err(Problem::new(status, ErrorKind::InvalidConfig, detail))
        };
        let too_large = || refuse(StatusCode::PAYLOAD_TOO_LARGE, &format!("is over {MAX_BODY_BYTES} bytes"));
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return too_large();
        }
        let read = axum::body::to_bytes(Body::new(body), MAX_BODY_BYTES);
        match tokio::time::timeout(self.body_timeout, read).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if is_broken(&error) => refuse(StatusCode::BAD_REQUEST, "is malformed"),
            Ok(Err(_)) => too_large(),
            Err(_) => refuse(StatusCode::REQUEST_TIMEOUT, "came too slowly"),
        }
    }
}

fn is_broken(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<hyper::Error>() || error.source().is_some_and(is_broken)
}
