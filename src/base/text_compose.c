#include "base/text_compose.h"

#include <uchar.h>

enum {
    FIRST_MARK_BYTE = 0xCC, /* of U+0300 */
    /* Hangul composes by arithmetic: a lead and a vowel, then perhaps a tail. */
    LEAD = 0x1100,
    LEADS = 19,
    VOWEL = 0x1161,
    VOWELS = 21,
    NO_TAIL = 0x11A7,
    TAILS = 28,
    SYLLABLE = 0xAC00,
};

/* For each mark, pairs of a character and what the two make. These are the canonical compositions
 * below U+10000 in the Unicode Character Database, which never change. */
static const struct {
    char16_t mark;
    const char16_t *pairs;
} compositions[] = {
    // clang-format off
    {0x0300, u"AÀEÈIÌOÒUÙaàeèiìoòuùÜǛüǜNǸnǹЕЀИЍеѐиѝĒḔēḕŌṐōṑWẀwẁÂẦâầĂẰăằÊỀêềÔỒôồƠỜơờƯỪưừYỲyỳἀἂἁἃ"
             u"ἈἊἉἋἐἒἑἓἘἚἙἛἠἢἡἣἨἪἩἫἰἲἱἳἸἺἹἻὀὂὁὃὈὊὉὋὐὒὑὓὙὛὠὢὡὣὨὪὩὫαὰεὲηὴιὶοὸυὺωὼΑᾺΕῈΗῊ᾿῍ϊῒΙῚ῾῝ϋῢ"
             u"ΥῪ¨῭ΟῸΩῺ"},
    {0x0301, u"AÁEÉIÍOÓUÚYÝaáeéiíoóuúyýCĆcćLĹlĺNŃnńRŔrŕSŚsśZŹzźÜǗüǘGǴgǵÅǺåǻÆǼæǽØǾøǿ¨΅ΑΆΕΈΗΉΙΊΟΌ"
             u"ΥΎΩΏϊΐαάεέηήιίϋΰοόυύωώϒϓГЃКЌгѓкќÇḈçḉĒḖēḗÏḮïḯKḰkḱMḾmḿÕṌõṍŌṒōṓPṔpṕŨṸũṹWẂwẃÂẤâấĂẮăắ"
             u"ÊẾêếÔỐôốƠỚơớƯỨưứἀἄἁἅἈἌἉἍἐἔἑἕἘἜἙἝἠἤἡἥἨἬἩἭἰἴἱἵἸἼἹἽὀὄὁὅὈὌὉὍὐὔὑὕὙὝὠὤὡὥὨὬὩὭ᾿῎῾῞"},
    {0x0302, u"AÂEÊIÎOÔUÛaâeêiîoôuûCĈcĉGĜgĝHĤhĥJĴjĵSŜsŝWŴwŵYŶyŷZẐzẑẠẬạậẸỆẹệỌỘọộ"},
    {0x0303, u"AÃNÑOÕaãnñoõIĨiĩUŨuũVṼvṽÂẪâẫĂẴăẵEẼeẽÊỄêễÔỖôỗƠỠơỡƯỮưữYỸyỹ"},
    {0x0304, u"AĀaāEĒeēIĪiīOŌoōUŪuūÜǕüǖÄǞäǟȦǠȧǡÆǢæǣǪǬǫǭÖȪöȫÕȬõȭȮȰȯȱYȲyȳИӢиӣУӮуӯGḠgḡḶḸḷḹṚṜṛṝαᾱΑᾹ"
             u"ιῑΙῙυῡΥῩ"},
    {0x0306, u"AĂaăEĔeĕGĞgğIĬiĭOŎoŏUŬuŭУЎИЙийуўЖӁжӂАӐаӑЕӖеӗȨḜȩḝẠẶạặαᾰΑᾸιῐΙῘυῠΥῨ"},
    {0x0307, u"CĊcċEĖeėGĠgġIİZŻzżAȦaȧOȮoȯBḂbḃDḊdḋFḞfḟHḢhḣMṀmṁNṄnṅPṖpṗRṘrṙSṠsṡŚṤśṥŠṦšṧṢṨṣṩTṪtṫWẆ"
             u"wẇXẊxẋYẎyẏſẛ"},
    {0x0308, u"AÄEËIÏOÖUÜaäeëiïoöuüyÿYŸΙΪΥΫιϊυϋϒϔЕЁІЇеёіїАӒаӓӘӚәӛЖӜжӝЗӞзӟИӤиӥОӦоӧӨӪөӫЭӬэӭУӰуӱЧӴ"
             u"чӵЫӸыӹHḦhḧÕṎõṏŪṺūṻWẄwẅXẌxẍtẗ"},
    {0x0309, u"AẢaảÂẨâẩĂẲăẳEẺeẻÊỂêểIỈiỉOỎoỏÔỔôổƠỞơởUỦuủƯỬưửYỶyỷ"},
    {0x030A, u"AÅaåUŮuůwẘyẙ"},
    {0x030B, u"OŐoőUŰuűУӲуӳ"},
    {0x030C, u"CČcčDĎdďEĚeěLĽlľNŇnňRŘrřSŠsšTŤtťZŽzžAǍaǎIǏiǐOǑoǒUǓuǔÜǙüǚGǦgǧKǨkǩƷǮʒǯjǰHȞhȟ"},
    {0x030F, u"AȀaȁEȄeȅIȈiȉOȌoȍRȐrȑUȔuȕѴѶѵѷ"},
    {0x0311, u"AȂaȃEȆeȇIȊiȋOȎoȏRȒrȓUȖuȗ"},
    {0x0313, u"αἀΑἈεἐΕἘηἠΗἨιἰΙἸοὀΟὈυὐωὠΩὨρῤ"},
    {0x0314, u"αἁΑἉεἑΕἙηἡΗἩιἱΙἹοὁΟὉυὑΥὙωὡΩὩρῥΡῬ"},
    {0x031B, u"OƠoơUƯuư"},
    {0x0323, u"BḄbḅDḌdḍHḤhḥKḲkḳLḶlḷMṂmṃNṆnṇRṚrṛSṢsṣTṬtṭVṾvṿWẈwẉZẒzẓAẠaạEẸeẹIỊiịOỌoọƠỢơợUỤuụƯỰưự"
             u"YỴyỵ"},
    {0x0324, u"UṲuṳ"},
    {0x0325, u"AḀaḁ"},
    {0x0326, u"SȘsșTȚtț"},
    {0x0327, u"CÇcçGĢgģKĶkķLĻlļNŅnņRŖrŗSŞsşTŢtţEȨeȩDḐdḑHḨhḩ"},
    {0x0328, u"AĄaąEĘeęIĮiįUŲuųOǪoǫ"},
    {0x032D, u"DḒdḓEḘeḙLḼlḽNṊnṋTṰtṱUṶuṷ"},
    {0x032E, u"HḪhḫ"},
    {0x0330, u"EḚeḛIḬiḭUṴuṵ"},
    {0x0331, u"BḆbḇDḎdḏKḴkḵLḺlḻNṈnṉRṞrṟTṮtṯZẔzẕhẖ"},
    {0x0338, u"←↚→↛↔↮⇐⇍⇔⇎⇒⇏∃∄∈∉∋∌∣∤∥∦∼≁≃≄≅≇≈≉=≠≡≢≍≭<≮>≯≤≰≥≱≲≴≳≵≶≸≷≹≺⊀≻⊁⊂⊄⊃⊅⊆⊈⊇⊉⊢⊬⊨⊭⊩⊮⊫⊯≼⋠≽⋡⊑⋢⊒⋣"
             u"⊲⋪⊳⋫⊴⋬⊵⋭"},
    {0x0342, u"ἀἆἁἇἈἎἉἏἠἦἡἧἨἮἩἯἰἶἱἷἸἾἹἿὐὖὑὗὙὟὠὦὡὧὨὮὩὯαᾶ¨῁ηῆ᾿῏ιῖϊῗ῾῟υῦϋῧωῶ"},
    {0x0345, u"ἀᾀἁᾁἂᾂἃᾃἄᾄἅᾅἆᾆἇᾇἈᾈἉᾉἊᾊἋᾋἌᾌἍᾍἎᾎἏᾏἠᾐἡᾑἢᾒἣᾓἤᾔἥᾕἦᾖἧᾗἨᾘἩᾙἪᾚἫᾛἬᾜἭᾝἮᾞἯᾟὠᾠὡᾡὢᾢὣᾣὤᾤὥᾥὦᾦὧᾧ"
             u"ὨᾨὩᾩὪᾪὫᾫὬᾬὭᾭὮᾮὯᾯὰᾲαᾳάᾴᾶᾷΑᾼὴῂηῃήῄῆῇΗῌὼῲωῳώῴῶῷΩῼ"},
    {0x0653, u"\u0627\u0622"},
    {0x0654, u"\u0627\u0623\u0648\u0624\u064A\u0626\u06D5\u06C0\u06C1\u06C2\u06D2\u06D3"},
    {0x0655, u"\u0627\u0625"},
    {0x093C, u"\u0928\u0929\u0930\u0931\u0933\u0934"},
    {0x09BE, u"\u09C7\u09CB"},
    {0x09D7, u"\u09C7\u09CC"},
    {0x0B3E, u"\u0B47\u0B4B"},
    {0x0B56, u"\u0B47\u0B48"},
    {0x0B57, u"\u0B47\u0B4C"},
    {0x0BBE, u"\u0BC6\u0BCA\u0BC7\u0BCB"},
    {0x0BD7, u"\u0B92\u0B94\u0BC6\u0BCC"},
    {0x0C56, u"\u0C46\u0C48"},
    {0x0CC2, u"\u0CC6\u0CCA"},
    {0x0CD5, u"\u0CBF\u0CC0\u0CC6\u0CC7\u0CCA\u0CCB"},
    {0x0CD6, u"\u0CC6\u0CC8"},
    {0x0D3E, u"\u0D46\u0D4A\u0D47\u0D4B"},
    {0x0D57, u"\u0D46\u0D4C"},
    {0x0DCA, u"\u0DD9\u0DDA\u0DDC\u0DDD"},
    {0x0DCF, u"\u0DD9\u0DDC"},
    {0x0DDF, u"\u0DD9\u0DDE"},
    {0x102E, u"\u1025\u1026"},
    {0x1B35, u"\u1B05\u1B06\u1B07\u1B08\u1B09\u1B0A\u1B0B\u1B0C\u1B0D\u1B0E\u1B11\u1B12"
             u"\u1B3A\u1B3B\u1B3C\u1B3D\u1B3E\u1B40\u1B3F\u1B41\u1B42\u1B43"},
    {0x3099, u"かがきぎくぐけげこごさざしじすずせぜそぞただちぢつづてでとどはばひびふぶへべほぼ"
             u"うゔゝゞカガキギクグケゲコゴサザシジスズセゼソゾタダチヂツヅテデトドハバヒビフブ"
             u"ヘベホボウヴワヷヰヸヱヹヲヺヽヾ"},
    {0x309A, u"はぱひぴふぷへぺほぽハパヒピフプヘペホポ"},
    // clang-format on
};

static bool is_among(int c, int first, int count) {
    return c >= first && c < first + count;
}

/* 0 if the two make nothing. */
static int composite_of(int base, int mark) {
    if (is_among(base, LEAD, LEADS) && is_among(mark, VOWEL, VOWELS))
        return SYLLABLE + ((base - LEAD) * VOWELS + mark - VOWEL) * TAILS;
    if (is_among(base, SYLLABLE, LEADS * VOWELS * TAILS) && (base - SYLLABLE) % TAILS == 0 &&
        is_among(mark, NO_TAIL + 1, TAILS - 1))
        return base + mark - NO_TAIL;
    for (size_t i = 0; i < COUNT(compositions); i++) {
        if (compositions[i].mark != mark) continue;
        for (const char16_t *pair = compositions[i].pairs; *pair; pair += 2)
            if (pair[0] == base) return pair[1];
    }
    return 0;
}

static bool continues(unsigned char byte) {
    return (byte & 0xC0) == 0x80;
}

/* Reads a character below U+10000. Of anything else it takes one byte, as -1. */
static size_t take_character(const unsigned char *text, int *c) {
    size_t length = text[0] >> 5 == 0x6 ? 2 : text[0] >> 4 == 0xE ? 3 : 1;
    *c = text[0] < 0x80 ? text[0] : -1;
    if (length == 1 || !continues(text[1]) || (length == 3 && !continues(text[2]))) return 1;
    *c = text[0] & 0x7F >> length;
    for (size_t i = 1; i < length; i++) *c = *c << 6 | (text[i] & 0x3F);
    return length;
}

/* No composite is ASCII. */
static size_t put_composite(unsigned char *text, int c) {
    size_t length = c < 0x800 ? 2 : 3;
    for (size_t i = length - 1; i > 0; i--, c >>= 6) text[i] = (unsigned char)(0x80 | (c & 0x3F));
    text[0] = (unsigned char)((length == 2 ? 0xC0 : 0xE0) | c);
    return length;
}

bool text_may_compose(const char *text) {
    while (*text && (unsigned char)*text < FIRST_MARK_BYTE) text++;
    return *text != '\0';
}

void text_compose(char *text) {
    unsigned char *from = (unsigned char *)text, *to = from, *base_at = to;
    for (int base = -1, c; *from;) {
        size_t length = take_character(from, &c);
        int composite = composite_of(base, c);
        if (composite) {
            to = base_at + put_composite(base_at, composite);
        } else {
            base_at = to;
            for (size_t i = 0; i < length; i++) *to++ = from[i];
        }
        base = composite ? composite : c;
        from += length;
    }
    *to = '\0';
}
