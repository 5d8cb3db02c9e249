//! Cuts PTX into top-level items, skipping the bodies.

use super::lexer::{Kind, Lexer, Token};
use super::{Header, Item, ItemKind, Linkage, Listing};
use crate::base::target::Sm;
use crate::format::{Malformed, Parsed};

fn error_at(lexer: &Lexer, offset: usize, problem: &str) -> Malformed {
    let line = 1 + memchr::memchr_iter(b'\n', &lexer.text[..offset]).count();
    Malformed(format!("PTX line {line}: {problem}"))
}

pub fn header<'a>(lexer: &mut Lexer<'a>) -> Parsed<Header<'a>> {
    let start = lexer.peek().map_or(0, |token| token.start);
    let (mut version, mut target) = (None, None);
    while let Some(directive) = lexer
        .peek()
        .filter(|token| matches!(token.text, b".version" | b".target" | b".address_size"))
    {
        lexer.position = directive.end();
        while let Some(value) = lexer.token() {
            let value = String::from_utf8_lossy(value.text);
            match directive.text {
                b".version" => version = value.replace('.', "").parse().ok(),
                _ => target = target.or(Sm::parse(&value)),
            }
            if lexer.accept(Kind::Punctuation(b',')).is_none() {
                break;
            }
        }
    }
    match (version, target) {
        (Some(version), Some(target)) => Ok(Header {
            text: &lexer.text[start..lexer.position],
            version,
            target,
        }),
        _ => Err(error_at(lexer, start, "expected .version and .target")),
    }
}

pub fn module(text: &[u8]) -> Parsed<Listing<'_>> {
    let mut lexer = Lexer::new(text);
    let header = header(&mut lexer)?;
    let mut items = Vec::new();
    while let Some(first) = lexer.token() {
        match first.kind {
            Kind::Punctuation(b';') => {}
            // `@@DWARF` lines are the older form of debug information.
            Kind::Directive | Kind::Punctuation(b'@') => item(&mut lexer, first, &mut items)
                .ok_or_else(|| {
                    error_at(
                        &lexer,
                        first.start,
                        "this declaration is cut short or damaged",
                    )
                })?,
            _ => return Err(error_at(&lexer, first.start, "expected a directive")),
        }
    }
    Ok(Listing { header, items })
}

fn item<'a>(lexer: &mut Lexer<'a>, first: Token<'a>, items: &mut Vec<Item<'a>>) -> Option<()> {
    let linkage = match first.text {
        b".visible" => Linkage::Visible,
        b".weak" => Linkage::Weak,
        b".common" => Linkage::Common,
        b".extern" => Linkage::Extern,
        _ => Linkage::Local,
    };
    let keyword = if linkage == Linkage::Local {
        first
    } else {
        lexer.token()?
    };
    let mut item = Item {
        kind: ItemKind::Unknown,
        name: b"",
        linkage,
        defined: true,
        text: b"",
        declarator_length: 0,
    };
    let mut further_names = Vec::new();
    let declarator_end = match keyword.text {
        b".func" | b".entry" => function(lexer, keyword, &mut item)?,
        b".global" | b".const" | b".shared" | b".tex" => {
            variable(lexer, keyword, &mut item, &mut further_names)?
        }
        b".alias" => {
            (item.kind, item.name) = (ItemKind::Alias, lexer.accept(Kind::Name)?.text);
            let end = lexer.position;
            lexer.skip_past(b';', b';').map(|_| end)?
        }
        b".section" => {
            (item.kind, item.name) = (ItemKind::Section, lexer.token()?.text);
            lexer.skip_past(b'{', b'{')?;
            let end = lexer.position - 1;
            lexer.skip_block().map(|()| end)?
        }
        b".file" | b".loc" => {
            item.kind = if keyword.text == b".file" {
                ItemKind::Setting
            } else {
                ItemKind::Unknown
            };
            while let Some(token) = lexer.peek().filter(|token| token.kind != Kind::Directive) {
                lexer.position = token.end();
            }
            lexer.position
        }
        b".pragma" => {
            item.kind = ItemKind::Setting;
            lexer.skip_past(b';', b';').map(|_| lexer.position)?
        }
        _ => {
            lexer.skip_line();
            lexer.position
        }
    };
    item.text = &lexer.text[keyword.start..lexer.position];
    item.declarator_length = declarator_end - keyword.start;
    items.push(item);
    if !further_names.is_empty() {
        // Several variables in one declaration cannot be moved apart.
        items.extend(further_names.into_iter().map(|name| Item { name, ..item }));
        items.push(Item {
            kind: ItemKind::Unknown,
            ..item
        });
    }
    Some(())
}

/// The next token outside parentheses.
fn outer_token<'a>(lexer: &mut Lexer<'a>) -> Option<Token<'a>> {
    let mut depth = 0_usize;
    loop {
        let token = lexer.token()?;
        match token.kind {
            Kind::Punctuation(b'(') => depth += 1,
            Kind::Punctuation(b')') => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return Some(token),
            _ => {}
        }
    }
}

/// Returns where the declarator ends.
fn function<'a>(lexer: &mut Lexer<'a>, keyword: Token, item: &mut Item<'a>) -> Option<usize> {
    item.kind = if keyword.text == b".entry" {
        ItemKind::Kernel
    } else {
        ItemKind::Function
    };
    loop {
        let token = outer_token(lexer)?;
        match token.kind {
            Kind::Name if item.name.is_empty() => item.name = token.text,
            Kind::Directive if token.text == b".pragma" => drop(lexer.skip_past(b';', b';')?),
            Kind::Punctuation(b';' | b'{') if item.name.is_empty() => return None,
            Kind::Punctuation(b';') => {
                item.defined = false;
                return Some(token.start);
            }
            Kind::Punctuation(b'{') => return lexer.skip_block().map(|()| token.start),
            _ => {}
        }
    }
}

/// Returns where the declarator ends.
fn variable<'a>(
    lexer: &mut Lexer<'a>,
    space: Token,
    item: &mut Item<'a>,
    further_names: &mut Vec<&'a [u8]>,
) -> Option<usize> {
    item.kind = if matches!(space.text, b".shared" | b".tex") {
        ItemKind::BoundVariable
    } else {
        ItemKind::Variable
    };
    item.defined = item.linkage != Linkage::Extern;
    let (mut declarator_end, mut expects_name) = (None, true);
    loop {
        let token = outer_token(lexer)?;
        match token.kind {
            Kind::Name if expects_name => {
                expects_name = false;
                if item.name.is_empty() {
                    item.name = token.text
                } else {
                    further_names.push(token.text)
                }
            }
            Kind::Directive if token.text.ends_with(b"ref") => item.kind = ItemKind::BoundVariable,
            Kind::Punctuation(b',') => expects_name = true,
            Kind::Punctuation(b'=') => declarator_end = declarator_end.or(Some(token.start)),
            Kind::Punctuation(b'{') => lexer.skip_block()?,
            Kind::Punctuation(b';') => {
                return declarator_end
                    .or(Some(token.start))
                    .filter(|_| !item.name.is_empty());
            }
            _ => {}
        }
    }
}
