"""Each case is what is muted, the headlines that must go, and those that must stay."""

import numpy as np
import orjson
import pytest

from model_store.tokens import encoding_type
from service.catalogue import catalogue
from service.catalogue.concordance import Concordance, muted_words
from service.catalogue.languages import guess, spoken
from service.runtimes import load_runtime
from service.stores.base import StoredArticle

CASES = {
    "English": [
        ("rents", ["Tenants withhold rent", "Why Renting Costs More"], ["A renter speaks out"]),
        ("child", ["Children return to school"], ["Childish claims are dropped"]),
        ("war", ["The Wars That Never End"], ["A warm week is ahead", "Kitchen ware on sale"]),
        ("news", ["Good news for the harbour"], ["The new ferry has arrived"]),
        ("Paris", ["Paris's mayor steps down"], ["Creditors are to rank pari passu"]),
        ("university", ["Universities raise their fees"], ["The universe is growing"]),
        ("federal", ["Federal workers go unpaid"], ["Federer wins in three sets"]),
        ("Biden", ["The Bidens arrive at the summit"], []),
        ("cafe", ["The café on the pier closes"], []),
        ("Erdogan", ["Erdoğan meets the press"], []),
        ("rent strike", ["The rent strikes spread"], ["They strike over rent"]),
        ("ferry", ["The ＦＥＲＲＹ is late", "The fer\u200bry\u200e is early"], []),
    ],
    "German": [
        ("Unfälle", ["Schwerer Unfall auf der Autobahn", "Nach zwei Unfällen gesperrt"], []),
        ("war", ["Das war der Sommer"], ["Die Ware ist knapp", "Morgen wird es warm"]),
        ("wahl", ["Die Wahlen sind vorbei"], ["Ein Wal ist gestrandet"]),
        ("Bürger", ["Die Stadt dankt den Bürgern"], ["Die Burg wird saniert", "Der beste Burger"]),
        ("STRASSE", ["Die Straßen bleiben gesperrt"], []),
        ("Russland", ["Russlands Wirtschaft schrumpft"], []),
        ("Stadtratswahl", ["Die Stadt\xadrats\xadwahlen rücken näher"], []),
    ],
    "French": [
        ("paris", ["La maire de Paris démissionne"], ["Un pari risqué pour le gouvernement"]),
        ("élection", ["Les ELECTIONS sont pour dimanche", "Le jour de l’élection est fixé"], []),
        ("cheval", ["Des chevaux dans la ville"], []),
    ],
    "Spanish": [
        ("elección", ["Las elecciones serán en mayo"], []),
        ("casa", ["Suben los precios de las casas"], ["El caso llega al juez"]),
        ("año", ["Los mejores años del puerto"], ["Una operación de ano sale bien"]),
    ],
    "Danish": [
        ("krig", ["Krigen fortsætter på tredje år", "Krigens ofre får hjælp"], []),
        ("barn", ["Flere børn går i skole"], []),
        ("far", ["Min far kører færgen"], ["Byen får et nyt bibliotek"]),
    ],
    "Finnish": [
        ("sota", ["Sodan loppu on lähellä", "Sodassa kuoli tuhansia"], []),
        ("helsinki", ["Helsingissä sataa lunta"], []),
    ],
    "Russian": [
        ("война", ["Переговоры о конце войны продолжаются"], ["Памятник воину открыт в городе"]),
        ("зеленский", ["Визит Зеленского отложен до весны"], []),
        ("елка", ["Главную ёлку уже привезли", "Ёлка стои́т на площади"], []),
    ],
    "Turkish": [
        ("izmir", ["İzmir'de yağmur bekleniyor", "IZMIR İÇİN UYARI YAPILDI"], []),
        ("SEÇİM", ["Seçimlerde katılım yüksek oldu"], []),
        ("sınır", ["SINIR KAPISI YENİDEN AÇILDI"], ["Sinir hastalıkları artıyor"]),
    ],
    "Greek": [
        ("ΕΚΛΟΓΕΣ", ["Οι εκλογές πλησιάζουν", "Το αποτέλεσμα των εκλογών"], []),
        ("πόλεμος", ["Ο ΠΟΛΕΜΟΣ ΤΕΛΕΙΩΣΕ", "Το τέλος του πολέμου"], ["Η πόλη γιορτάζει"]),
    ],
    "Hindi": [
        ("चुनाव", ["चुनावों की तारीख तय हुई"], []),
        ("कम", ["इस साल बारिश कम हुई"], ["पुल का काम पूरा हुआ", "शहर में पानी की कमी"]),
        ("बाजार", ["शेयर बाज़ार में तेजी"], []),
    ],
    "Arabic": [
        ("حرب", ["نهاية الحَرْب قريبة", "السلام والحـــرب", "لا للحرب في المنطقة"], ["حزب جديد"]),
        ("الانتخابات", ["موعد انتخابات البلدية", "المشاركة بالانتخابات"], []),
        ("امريكا", ["الوفد يصل إلى أمريكا", "رسالة لأمريكا من الرئيس"], []),
        ("زير", [], ["وزير الصحة يزور المدينة"]),
        ("2030", ["خطة المدينة لعام ٢٠٣٠"], []),
    ],
    "Persian": [("کتاب", ["فروش کتاب\u200cها بیشتر شد", "این كتاب را بخوانید"], [])],
    "Hebrew": [
        ("מלחמה", ["הַמִּלְחָמָה הסתיימה", "שנה למלחמה בצפון"], []),
        ("נתניהו", ["מכתב לנתניהו מראש העיר"], []),
        ("לום", [], ["הסכם שלום נחתם היום"]),
    ],
    "Vietnamese": [("bão", ["Bão lớn đổ bộ miền Trung"], ["Giá bao gạo và tờ báo tăng"])],
    "Korean": [
        ("대통령", ["대통령은 시장을 찾았다", "대통령에게도 알렸다"], []),
        ("서울", ["서울시가 계획을 발표했다"], []),
        ("AI", ["AI가 바꾼 학교"], []),
        ("고양이", ["고양이가 돌아왔다"], []),
        ("물", ["물을 아껴 쓰자"], ["물가 또 올랐다"]),
    ],
    "Japanese": [
        ("京都", ["京都府で桜が開花", "冬の京都を歩く"], ["東京都で大雪"]),
        ("インド", ["ｲﾝﾄﾞで総選挙", "インド人の旅行者が増加"], ["インドネシアで地震"]),
        ("AI", ["ＡＩロボットを導入"], []),
        ("コンピューター", ["量子コンピュータの研究", "コンピューターが故障"], []),
    ],
    "Chinese": [
        ("上海", ["上海市发布新政策"], ["我们马上海边见"]),
        ("马", ["他买了一匹马"], ["会议马上开始"]),
        ("中国", ["中国队获胜"], ["发展中国家的债务"]),
        ("特朗普", ["特朗普政府发表声明"], []),
    ],
    "Thai": [
        ("น้ำท่วม", ["เตือนน้ำท่วมภาคใต้"], ["ราคาน้ำมันลดลง"]),
        ("ตา", ["หมอตรวจตาเด็ก"], ["ชาวบ้านตากผ้า"]),
    ],
}


def muting(cases):
    """The languages are found from the headlines alone."""
    titles = [title for _, gone, kept in cases for title in gone + kept]
    index = Concordance()
    for row in range(len(titles)):
        index.add(row)
    index.update(titles.__getitem__, spoken([*map(guess, titles)], len(titles)))
    return lambda phrase: {titles[row] for row in index.holding(muted_words(phrase))[0]}


@pytest.mark.parametrize("language", CASES)
def test_a_word_is_muted_in_each_of_its_forms_and_no_other_word_is(language):
    muted = muting(CASES[language])
    for phrase, gone, kept in CASES[language]:
        assert muted(phrase) & {*gone, *kept} == {*gone}, phrase


def test_on_a_site_of_many_languages_each_headline_is_read_in_its_own():
    cases = [case for each in CASES.values() for case in each]
    muted = muting(cases)
    for phrase, gone, kept in cases:
        assert muted(phrase) & {*gone, *kept} == {*gone}, phrase


def test_a_phrase_that_an_older_release_stored_in_its_own_spelling_still_mutes():
    muted = muting(
        [case for name in ("Turkish", "Greek", "Chinese", "Thai") for case in CASES[name]]
    )
    stored = {
        " i̇zmir ": "İzmir",
        " πόλεμοσ ": "πόλεμος",
        " 上 海 ": "上海",
        " น้ํ า ท่ ว ม ": "น้ำท่วม",
    }
    for old, typed in stored.items():
        assert muted(old) == muted(typed) != set()


def test_a_stray_article_costs_a_large_site_no_dictionary():
    english, german = guess("The ferry is back in the harbour"), guess("Die Fähre fährt wieder")
    assert spoken([english] * 99 + [german], articles=100) == ("en", "de")
    assert spoken([english] * 999 + [german], articles=50_000) == ("en",)
    assert spoken([english] * 970 + [german] * 30, articles=10**6) == ("en", "de")


def test_workers_agree_on_the_languages_whatever_order_the_articles_came_in(bundle, monkeypatch):
    monkeypatch.setattr(catalogue, "SAMPLE", 1)
    titles = "The ferry is back in the harbour", "Die Fähre fährt wieder in den Hafen"
    encoding = np.ones(1, encoding_type(bundle.config)).tobytes()
    articles = [
        StoredArticle(str(n), orjson.dumps({"title": title}), 0, encoding)
        for n, title in enumerate(titles)
    ]
    runtime = load_runtime(bundle, "onnx")
    one, other = catalogue.Catalogue(runtime), catalogue.Catalogue(runtime)
    one.put(articles)
    for article in reversed(articles):
        other.put([article])
        other.languages()
    assert one.languages() == other.languages()
    one.remove(["0"])
    other.remove(["1"])
    assert (one.languages(), other.languages()) == (("de",), ("en",))
