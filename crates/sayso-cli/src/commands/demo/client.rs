//! The least of an MCP host: it calls tools, and shows dialogs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use miette::{IntoDiagnostic, miette};
use serde_json::{Value, json};

/// Is shown a dialog's message, and returns the chosen answer.
pub type Dialog<'a> = &'a mut dyn FnMut(&str) -> &'static str;

pub struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
}

pub struct Returned {
    pub text: String,
    pub failed: bool,
    /// The server process that answered, if one did.
    pub process: Option<u64>,
}

impl Client {
    pub fn start(command: &mut Command) -> miette::Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().into_diagnostic()?;
        let output = BufReader::new(server.stdout.take().ok_or_else(|| miette!("the server has no output"))?);
        let mut client = Self { server, output, sent: 0 };
        let info = json!({"name": "demo", "version": "1"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": info});
        client.request("initialize", &hello, &mut |_| "no")?;
        client.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        client.request("tools/list", &json!({}), &mut |_| "no")?;
        Ok(client)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value, dialog: Dialog<'_>) -> miette::Result<Returned> {
        let result = self.request("tools/call", &json!({"name": tool, "arguments": arguments}), dialog)?;
        Ok(Returned {
            text: result.pointer("/content/0/text").and_then(Value::as_str).unwrap_or_default().to_owned(),
            failed: result.get("isError") == Some(&Value::Bool(true)),
            process: result.pointer("/_meta/demo~1process").and_then(Value::as_u64),
        })
    }

    fn request(&mut self, method: &str, params: &Value, dialog: Dialog<'_>) -> miette::Result<Value> {
        self.sent += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}))?;
        loop {
            let mut line = String::new();
            miette::ensure!(self.output.read_line(&mut line).into_diagnostic()? > 0, "the server ended early");
            let message: Value = serde_json::from_str(&line).into_diagnostic()?;
            if let Some(shown) = message.pointer("/params/message").and_then(Value::as_str) {
                let result = json!({"action": "accept", "content": {"answer": dialog(shown)}});
                self.write(&json!({"jsonrpc": "2.0", "id": message.get("id"), "result": result}))?;
            } else if message.get("method").is_none() {
                return message.get("result").cloned().ok_or_else(|| miette!("{method} failed: {message}"));
            }
        }
    }

    fn write(&mut self, message: &Value) -> miette::Result<()> {
        let input = self.server.stdin.as_mut().ok_or_else(|| miette!("the server has no input"))?;
        writeln!(input, "{message}").into_diagnostic()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        drop(self.server.wait());
    }
}
