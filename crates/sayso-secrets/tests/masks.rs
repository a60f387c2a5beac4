//! What is masked in a result, and what is left alone.

use sayso_secrets::{Values, is_secret_setting, replace};

const BODY: &str = "Zq7Xk2Lm9Rt4Vb8Nc1Hs6Jd3Wf5Yg0Pa2Ue4";

/// `text` with `…` for each secret, given a file of the user's.
fn masked(file: &str, text: &str) -> String {
    let mut values = Values::default();
    values.add_file(file);
    replace(text, &values.into_masks().find(text), |_| Some("…".into())).into_owned()
}

#[test]
fn a_file_of_settings_loses_its_secrets_and_nothing_else() {
    let forms = [
        "PORT=3000\nDB_PASSWORD=…\nDEBUG=true\nTOKEN_URL=https://login.example/token\n",
        "\u{feff}export API_SECRET=\"…\" # rotated in May\r\nNAME=shop\r\n",
        "SMTP_PASS = … # the relay's\nPASSWORD_FILE=/run/secrets/db\nEMPTY_TOKEN=\nCOPY_TOKEN=${OTHER}\n",
        "DATABASE_URL=postgres://app:…@db:5432/shop\n",
        "[default]\nregion = eu-west-1\naws_secret_access_key = …\n",
        "{\"auths\": {\"r.example\": {\"auth\": \"…\"}}}",
        "github.com:\n    oauth_token: …\n    user: dana\n",
        "machine api.example login dana password …\n",
    ];
    for form in forms {
        for secret in ["Yw72nBtr55Qa", "postgres", "p!ss=w0rd+x"] {
            let file = form.replace('…', secret);
            assert_eq!(masked(&file, &file), form);
        }
    }
}

#[test]
fn a_value_is_masked_elsewhere_unless_it_is_an_everyday_word() {
    let file = "DB_PASSWORD=postgres\nAPI_SECRET=Yw72nBtr55QaPz\n";
    assert_eq!(masked(file, "postgres refused Yw72nBtr55QaPz."), "postgres refused ….");
    assert_eq!(masked(file, "bWU6WXc3Mm5CdHI1NVFhUHo="), "bWU6…UHo=");
}

#[test]
fn a_secret_is_masked_however_it_is_escaped() {
    let file = "API_SECRET=\"Yw7/2n B&tr+55é\"\n";
    for spelling in [
        "Yw7%2F2n%20B%26tr%2B55%C3%A9",
        "Yw7/2n+B%26tr%2b55%c3%a9",
        "%59%77%37%2F%32%6E%20%42%26%74%72%2B%35%35%C3%A9",
        "Yw7%252F2n%2520B%2526tr%252B55%25C3%25A9",
        r"Yw7\/2n\u0020B\u0026tr+55\u00e9",
        "Yw7&#x2F;2n&#32;B&amp;tr+55é",
    ] {
        for form in ["…", "100% of é%20a https://x.example/?a=%2F&key=…&b=%2F, and …"] {
            assert_eq!(masked(file, &form.replace('…', spelling)), form);
        }
    }
    assert_eq!(masked("", &format!("?t=%22ghp%5F{BODY}%22")), "?t=%22…%22");
    assert_eq!(masked("", &format!("?to=redis%3A%2F%2Fme%3A{BODY}%40db")), "?to=redis%3A%2F%2Fme%3A…%40db");
    assert_eq!(masked("DB=postgres://app:Yw72%40nBtr@db/shop", "login with Yw72@nBtr failed"), "login with … failed");
}

#[test]
fn a_value_of_several_lines_is_masked_line_by_line() {
    let file = "SIGNING_KEY=\"line1Zq81mmvb\nline2Kk29ddPq\"\nA_TOKEN=\"open\nPORT=3000\nNAME=\"shop\"\n";
    assert_eq!(masked(file, file), "SIGNING_KEY=\"…\n…\"\nA_TOKEN=\"open\nPORT=3000\nNAME=\"shop\"\n");
}

#[test]
fn a_search_shows_no_secret_of_a_file_that_sayso_has_not_read() {
    let form = "./api/.env:DBPASS=…\nweb/.env.local:12:export STRIPE_SK='…'\napi/.env-3-API_TOKEN=…\napi/.env:PORT=1\n";
    assert_eq!(masked("", &form.replace('…', "Pq457994097xZ")), form);
    let text = "api/.env.example:DB_PASSWORD=Pq457994097xZ\na.js:4:process.env.API_TOKEN = token1234";
    assert_eq!(masked("", text), text);
}

#[test]
fn a_private_key_keeps_its_lines() {
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTU+9Us/cKj";
    for separator in ["\n", "\r\n", "\\n", " "] {
        let key = |lines: [&str; 3]| {
            format!(
                "-----BEGIN PRIVATE KEY-----{separator}{}=={separator}-----END PRIVATE KEY-----",
                lines.join(separator)
            )
        };
        assert_eq!(masked("", &key([line, line, "Qz7w"])), key(["…"; 3]));
    }
}

#[test]
fn tokens_are_masked_and_their_likenesses_are_not() {
    assert_eq!(masked("", &format!("a ghp_{BODY}, b https://me:{BODY}@x.example/")), "a …, b https://me:…@x.example/");
    for text in [
        "AKIAIOSFODNN7EXAMPLE ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx sk-learn-is-a-library-name-of-some-length"
            .into(),
        "postgres://user:password@localhost/db".into(),
        format!("\"cursor\": \"eyJ{BODY}{BODY}{BODY}\", \"image\": \"AKIA{BODY}\""),
        format!("https://b.example/a?X-Amz-Credential=AKIA{}/20270101", "Q7XK2LM4RT4VB6NC"),
        format!("{BODY}/AKIA{}+{BODY}", "Q7XK2LM4RT4VB6NC"),
        format!("-----BEGIN CERTIFICATE-----\n{BODY}{BODY}\n-----END CERTIFICATE-----"),
    ] {
        assert_eq!(masked("", &text), text);
    }
}

#[test]
fn only_a_secret_is_a_secret_setting() {
    let is_secret = |setting: &str| setting.split_once('=').is_some_and(|(name, value)| is_secret_setting(name, value));
    for setting in [
        "PWD=/tmp/pytest-of-root/pytest-20/test_a_0/home/project/apps",
        "OLDPWD=C:\\Users\\Dana\\shop2",
        "GIT_CONFIG_KEY_0=http.version2.x",
        "AWS_SECRET_REGION=us-east-1",
        "PASSWORD_HASHER=bcrypt-sha256",
        "SSH_AUTH_SOCK=agent.1234",
        "MAX_THINKING_TOKENS=31999",
    ] {
        assert!(!is_secret(setting), "{setting}");
    }
    for setting in
        ["SECRET_KEY_BASE=abcd", "DB_PASSWORD_PROD=abcd", "API_KEY_2=abcd", "MYSQL_PWD=abcd", "DB=redis://:abcd@cache"]
    {
        assert!(is_secret(setting), "{setting}");
    }
    assert!(is_secret(&format!("TOKEN_FOR_CI={BODY}")) && is_secret(&format!("AWS_SECRET_ACCESS_KEY=/{BODY}")));
}
