//! The one place where errors become HTTP responses.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use wings_metadata::ErrorKind;

use crate::api::ErrorBody;

pub(crate) struct Error(pub StatusCode, pub ErrorBody);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl From<wings_service::Error> for Error {
    fn from(error: wings_service::Error) -> Self {
        let kind = error.kind();
        let status = match kind {
            ErrorKind::Validation => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Temporary => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Configuration | ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, ErrorBody { kind, message: error.to_string() })
    }
}

impl From<JsonRejection> for Error {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), ErrorBody { kind: ErrorKind::Validation, message: rejection.body_text() })
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}
