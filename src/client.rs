//! The command line's side of `/v1`.

use std::time::Duration;

use serde::de::DeserializeOwned;
use snafu::ResultExt;
use ureq::http::Response;
use ureq::{Agent, Body};
use url::Url;
use wings_http::api::{BrokerSummary, CreateTopic, ErrorBody, GarbageCollection, TopicDetail, TopicSummary};
use wings_metadata::Topic;

use crate::error::{RemoteSnafu, Result, UnreachableSnafu};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Client {
    agent: Agent,
    base: Url,
}

impl Client {
    pub fn new(base: Url) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        Self { agent: config.build().into(), base }
    }

    pub fn create(&self, topic: &CreateTopic) -> Result<TopicSummary> {
        self.read(self.agent.post(self.url(&["topics"])).send_json(topic))
    }

    pub fn list(&self) -> Result<Vec<TopicSummary>> {
        self.read(self.agent.get(self.url(&["topics"])).call())
    }

    pub fn describe(&self, name: &str) -> Result<TopicDetail> {
        self.read(self.agent.get(self.url(&["topics", checked(name)?])).call())
    }

    pub fn delete(&self, name: &str) -> Result<TopicSummary> {
        self.read(self.agent.delete(self.url(&["topics", checked(name)?])).call())
    }

    pub fn compact(&self, name: &str) -> Result<TopicDetail> {
        self.read(self.agent.post(self.url(&["topics", checked(name)?, "compact"])).send_empty())
    }

    pub fn brokers(&self) -> Result<Vec<BrokerSummary>> {
        self.read(self.agent.get(self.url(&["cluster"])).call())
    }

    pub fn garbage_collection(&self) -> Result<GarbageCollection> {
        self.read(self.agent.get(self.url(&["gc"])).call())
    }

    pub fn resume_garbage_collection(&self) -> Result<GarbageCollection> {
        self.read(self.agent.post(self.url(&["gc", "resume"])).send_empty())
    }

    fn url(&self, segments: &[&str]) -> String {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().push("v1").extend(segments);
        url.into()
    }

    fn read<T: DeserializeOwned>(&self, response: Result<Response<Body>, ureq::Error>) -> Result<T> {
        let unreachable = UnreachableSnafu { url: self.base.as_str() };
        let response = response.context(unreachable)?;
        let (succeeded, body) = (response.status().is_success(), response.into_body().into_with_config());
        if succeeded {
            return body.read_json().context(unreachable);
        }
        let ErrorBody { kind, message } = body.read_json().context(unreachable)?;
        RemoteSnafu { kind, message }.fail()
    }
}

/// A name such as ".." would change the meaning of a path.
fn checked(name: &str) -> Result<&str> {
    Ok(Topic::check_name(name).map(|()| name)?)
}
